"""Deals the turns of one conversation, and remembers what was said where."""

from dataclasses import dataclass, field
from typing import TypeVar

from midfold.evals.suite import statements, turns
from midfold.evals.suite.script import Script

T = TypeVar("T")

# Each ten turns hold these, in an order of their own.
_ROUND = (*["failure"] * 3, "replay", "ranking", "usage", "remark", "remark", "host", "correction")
_NEEDS = {"host": "failure", "correction": "remark"}


@dataclass
class Story:
    script: Script
    failures: list[turns.Failure] = field(default_factory=list)
    inspections: list[turns.Inspection] = field(default_factory=list)
    replays: list[turns.Replay] = field(default_factory=list)
    rankings: list[turns.Ranking] = field(default_factory=list)
    corrections: list[statements.Correction] = field(default_factory=list)
    instructions: list[statements.Instruction] = field(default_factory=list)
    _uninspected: list[turns.Failure] = field(default_factory=list)
    _uncorrected: list[statements.Remark] = field(default_factory=list)

    def add_turn(self, kind: str) -> None:
        script = self.script
        match kind:
            case "failure":
                self.failures.append(turns.find_failure(script))
                self._uninspected.append(self.failures[-1])
            case "host":
                failure = self._take_old(self._uninspected)
                self.inspections.append(turns.inspect_host(script, failure))
            case "remark":
                self._uncorrected.append(statements.make_remark(script))
            case "correction":
                remark = self._take_old(self._uncorrected)
                self.corrections.append(statements.correct(script, remark))
            case "replay":
                self.replays.append(turns.replay_input(script))
            case "ranking":
                self.rankings.append(turns.rank_operations(script))
            case _:
                turns.report_usage(script)

    def _take_old(self, waiting: list[T]) -> T:
        """One from the older half, so that the two turns lie far apart."""
        return waiting.pop(self.script.random.randrange((len(waiting) + 1) // 2))


def tell(seed: str, length: int) -> Story:
    story = Story(Script(seed, length))
    script, starts = story.script, []
    for kind in _deal(script, length):
        starts.append(len(script.messages))
        story.add_turn(kind)
    # Early, but not in the first request, which most strategies keep whatever it says.
    early = starts[1 : max(length // 5, 3)]
    places = script.random.sample(early, min(len(early), 2))
    for rule, position in zip(script.random.sample(statements.RULES, 2), places, strict=False):
        story.instructions.append(statements.instruct(script, rule, position))
    return story


def _deal(script: Script, length: int) -> list[str]:
    kinds: list[str] = []
    while len(kinds) < length:
        dealt = kinds + script.random.sample(_ROUND, len(_ROUND))
        if kinds or all(dealt.index(need) < dealt.index(kind) for kind, need in _NEEDS.items()):
            kinds = dealt
    return kinds[:length]
