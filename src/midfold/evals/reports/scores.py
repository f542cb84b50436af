"""What a run found: each strategy's outcomes, by N, by kind of probe and by where the fact lay."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from midfold.evals.outcomes import Outcome, Tally
from midfold.evals.replay.figures import MEASURES, Replay

Key = TypeVar("Key")

DECAY_SCORE = 90
DEPTHS = ("first fifth", "second fifth", "middle", "fourth fifth", "last fifth")


@dataclass(frozen=True)
class Scores:
    strategy: str
    outcomes: tuple[Outcome, ...]

    @property
    def overall(self) -> Tally:
        return Tally.of(self.outcomes)

    @property
    def by_turn(self) -> dict[int, Tally]:
        return dict(sorted(_tally(self.outcomes, lambda outcome: outcome.probe.turns).items()))

    @property
    def by_kind(self) -> dict[str, Tally]:
        return _tally(self.outcomes, lambda outcome: outcome.probe.kind)

    @property
    def by_language(self) -> dict[str, Tally]:
        return _tally((o for o in self.outcomes if o.probe.language), lambda o: o.probe.language)

    @property
    def by_turn_and_depth(self) -> dict[tuple[int, str | None], Tally]:
        return _tally(self.outcomes, lambda outcome: (outcome.probe.turns, _depth(outcome)))

    @property
    def decays_at(self) -> int | None:
        return next((n for n, tally in self.by_turn.items() if tally.score < DECAY_SCORE), None)

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not outcome.verdict.passed]

    def to_json(self) -> dict[str, Any]:
        return {
            **_figures(self.overall),
            "decays_at": self.decays_at,
            "by_turn": {str(n): round(tally.score, 2) for n, tally in self.by_turn.items()},
            "by_kind": {kind: round(tally.score, 2) for kind, tally in self.by_kind.items()},
            "by_language": {name: round(t.score, 2) for name, t in self.by_language.items()},
            "turns": {str(n): _figures(tally) for n, tally in self.by_turn.items()},
            "failures": [_failure(outcome) for outcome in self.failures],
        }


@dataclass(frozen=True)
class Results:
    """With the settings that every output must state."""

    source: str
    budget: int
    model: str | None
    scores: tuple[Scores, ...]  # Empty if the recordings set no probes.
    notes: tuple[str, ...]  # What was left out, or makes the figures mean less.
    replays: Mapping[str, Replay]  # By strategy. Empty but for recordings.

    @property
    def sweep(self) -> list[int]:
        return list(self.scores[0].by_turn)

    @property
    def mode(self) -> str:
        if self.model:
            return f"With the model {self.model}: is the answer or tool call right?"
        return "Without a model: is the evidence in the view, or one recall away?"

    @property
    def setting(self) -> str:
        probes = len(self.scores[0].outcomes)
        count = f"{probes:,} probe{'s' * (probes != 1)}"
        return f"{count} from {self.source}, with a budget of {self.budget:,} tokens."

    @property
    def groupings(self) -> dict[str, list[tuple[str, dict[str, Tally]]]]:
        """Each strategy's probes by kind and by language, where there are several."""
        groupings = {
            "kind of probe": [(scores.strategy, scores.by_kind) for scores in self.scores],
            "language": [(scores.strategy, scores.by_language) for scores in self.scores],
        }
        return {name: groups for name, groups in groupings.items() if len(groups[0][1]) > 1}

    @property
    def replay_setting(self) -> str:
        wholes = next(iter(self.replays.values())).wholes
        over, edits, values = (f"{wholes[name]:,.0f}" for name in ("unsendable", "edits", "values"))
        return (
            f"Replay of {self.source}, with a budget of {self.budget:,} tokens.\n"
            f"Requests over the budget: {over}. Replies that take earlier values: {values}. "
            f"Edits: {edits}.\n"
            "The price is that of all requests with prompt caching, against sending everything."
        )

    def replay_rows(self) -> Iterator[list[str]]:
        """The first is the headings."""
        yield ["strategy", *MEASURES.values(), "tokens billed"]
        for name, replay in self.replays.items():
            shares = (_to_a_tenth(replay.share(measure)) for measure in MEASURES)
            yield [name, *shares, f"{replay.parts['price']:,.0f}"]


def _to_a_tenth(share: float | None) -> str:
    """Never 0 or 100 for a share that is not."""
    if share is None:
        return "–"
    return f"{share if share in (0, 100) or share > 100 else min(max(share, 0.1), 99.9):.1f}%"


def _tally(outcomes: Iterable[Outcome], key: Callable[[Outcome], Key]) -> dict[Key, Tally]:
    groups: dict[Key, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        groups[key(outcome)].append(outcome)
    return {name: Tally.of(group) for name, group in groups.items()}


def _depth(outcome: Outcome) -> str | None:
    depth = outcome.probe.depth
    return None if depth is None else DEPTHS[int(depth * len(DEPTHS))]


def _figures(tally: Tally) -> dict[str, Any]:
    return asdict(tally) | {
        "score": round(tally.score, 2),
        "interval": [round(bound, 1) for bound in tally.interval],
        "cache_share": None if tally.cache_share is None else round(tally.cache_share, 1),
    }


def _failure(outcome: Outcome) -> dict[str, Any]:
    return {
        "conversation": outcome.conversation,
        "turns": outcome.probe.turns,
        "kind": outcome.probe.kind,
        "question": outcome.probe.question,
        "expected": outcome.probe.expectation,
        "verdict": outcome.verdict.value,
        "answer": outcome.answer,
        "evidence": list(outcome.evidence),
    }
