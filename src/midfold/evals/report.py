"""What `evaluate` returns."""

from collections.abc import Mapping
from typing import Any, TypeVar

from midfold.errors import MidfoldError
from midfold.evals.replay.figures import KEPT, MEASURES
from midfold.evals.reports.chart import draw_chart
from midfold.evals.reports.page import render_page
from midfold.evals.reports.scores import Results, Scores
from midfold.evals.reports.terminal import render_text

T = TypeVar("T")


class Report(Results):
    """The results of one run. `print(report)` gives the command's table."""

    def score(self, strategy: str = "midfold", turns: int | None = None) -> float:
        """The percentage of probes passed, in all or at one N."""
        scores = self._scores(strategy)
        if turns is None:
            return scores.overall.score
        if turns not in scores.by_turn:
            raise MidfoldError(f"No probe has N = {turns}. This run has {self.sweep}.")
        return scores.by_turn[turns].score

    def replayed(self, measure: str, strategy: str = "midfold") -> float:
        """One percentage from the replay of recordings, such as "values" or "price"."""
        if measure not in MEASURES:
            raise MidfoldError(f"There is no measure {measure!r}. Use {', '.join(MEASURES)}.")
        if not self.replays:
            raise MidfoldError(f"{measure!r} is measured on recordings, with no written probes.")
        if (share := _of(strategy, self.replays).share(measure)) is None:
            raise MidfoldError(f"No request over the budget has any {MEASURES[measure]} to keep.")
        return share

    def require(self, score: float, *strategies: str, measure: str | None = None) -> None:
        """Raise AssertionError if any of `strategies`, or else any that ran, scores under this.

        The score is that of the probes, unless `measure` is "words", "edits" or "values".
        """
        __tracebackhide__ = True
        names = strategies or list(self.replays) or [scores.strategy for scores in self.scores]
        if measure is None:
            gated = [scores for scores in map(self._scores, names) if scores.overall.score < score]
            shortfalls = [_shortfall(scores, score) for scores in gated]
        elif measure in KEPT:
            shortfalls = [
                f"{name} keeps {share:.2f}% of the {KEPT[measure]}, under {score:g}."
                for name in names
                if (share := self.replayed(measure, name)) < score
            ]
        else:
            raise MidfoldError(f"{measure!r} cannot be required. Use {', '.join(KEPT)}.")
        if shortfalls:
            raise AssertionError("\n".join(shortfalls if measure else [*shortfalls, self.mode]))

    def to_json(self) -> dict[str, Any]:
        return {
            "mode": "model" if self.model else "no-model",
            "model": self.model,
            "source": self.source,
            "budget": self.budget,
            "notes": list(self.notes),
            "strategies": {scores.strategy: scores.to_json() for scores in self.scores},
            "replay": {name: replay.to_json() for name, replay in self.replays.items()},
        }

    def to_html(self) -> str:
        return render_page(self)

    def to_svg(self) -> str:
        if not self.scores:
            raise MidfoldError(self.notes[0])
        return f"{draw_chart(self)}\n"

    def __str__(self) -> str:
        return render_text(self)

    __repr__ = __str__  # What pytest shows of a failed assertion.

    def _scores(self, strategy: str) -> Scores:
        if not self.scores:
            raise MidfoldError(self.notes[0])
        return _of(strategy, {scores.strategy: scores for scores in self.scores})


def _of(strategy: str, by_name: Mapping[str, T]) -> T:
    if strategy not in by_name:
        raise MidfoldError(f"{strategy!r} was not run. This run has {', '.join(by_name)}.")
    return by_name[strategy]


def _shortfall(scores: Scores, required: float) -> str:
    overall, first = scores.overall, scores.failures[:1]
    return " ".join(
        [
            f"{scores.strategy} scores {overall.score:.2f} ({overall.passed} of {overall.probes}), "
            f"under {required:g}.",
            *(f"First failure, at N = {f.probe.turns}: {f.verdict}." for f in first),
            *(line for failure in first for line in failure.evidence[:1]),
        ]
    )
