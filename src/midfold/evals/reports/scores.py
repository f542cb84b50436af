"""One strategy's results, cut by N, by kind of probe and by where the fact lay."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from midfold.evals.outcomes import Outcome, Tally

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
            "turns": {str(n): _figures(tally) for n, tally in self.by_turn.items()},
            "failures": [_failure(outcome) for outcome in self.failures],
        }


def _tally(outcomes: Iterable[Outcome], key: Callable[[Outcome], Key]) -> dict[Key, Tally]:
    groups: dict[Key, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        groups[key(outcome)].append(outcome)
    return {name: Tally.of(group) for name, group in groups.items()}


def _depth(outcome: Outcome) -> str | None:
    depth = outcome.probe.depth
    return None if depth is None else DEPTHS[int(depth * len(DEPTHS))]


def _figures(tally: Tally) -> dict[str, Any]:
    return {
        "score": round(tally.score, 2),
        "interval": [round(bound, 1) for bound in tally.interval],
        "probes": tally.probes,
        "passed": tally.passed,
        "passed_without_recall": tally.passed_without_recall,
        "tokens": tally.tokens,
        "history_tokens": tally.history_tokens,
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
