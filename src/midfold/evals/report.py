"""What `evaluate` returns."""

from typing import Any

from midfold.errors import MidfoldError
from midfold.evals.reports.chart import draw_chart
from midfold.evals.reports.page import render_page
from midfold.evals.reports.results import Results
from midfold.evals.reports.scores import Scores
from midfold.evals.reports.terminal import render_text


class Report:
    """The results of one run. `print(report)` gives the command's table."""

    def __init__(self, results: Results) -> None:
        self._results = results

    def score(self, strategy: str = "midfold", turns: int | None = None) -> float:
        """The percentage of probes passed, in all or at one N."""
        scores = self._scores(strategy)
        if turns is None:
            return scores.overall.score
        if turns not in scores.by_turn:
            raise MidfoldError(f"No probe has N = {turns}. This run has {self._results.sweep}.")
        return scores.by_turn[turns].score

    def require(self, score: float, *strategies: str) -> None:
        """Raise AssertionError if any of `strategies`, or else any that ran, scores under this."""
        __tracebackhide__ = True
        gated = map(self._scores, strategies) if strategies else self._results.scores
        shortfalls = [_shortfall(scores, score) for scores in gated if scores.overall.score < score]
        if shortfalls:
            raise AssertionError("\n".join([*shortfalls, self._results.mode]))

    def to_json(self) -> dict[str, Any]:
        results = self._results
        return {
            "mode": "model" if results.model else "no-model",
            "model": results.model,
            "source": results.source,
            "budget": results.budget,
            "notes": list(results.notes),
            "strategies": {scores.strategy: scores.to_json() for scores in results.scores},
        }

    def to_html(self) -> str:
        return render_page(self._results)

    def to_svg(self) -> str:
        return f"{draw_chart(self._results)}\n"

    def __str__(self) -> str:
        return render_text(self._results)

    def _scores(self, strategy: str) -> Scores:
        by_name = {scores.strategy: scores for scores in self._results.scores}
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
