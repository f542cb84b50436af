"""Deals the turns of one conversation, and picks the questions to ask about them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TypeVar

from midfold.evals.probes import Probe
from midfold.evals.suite import statements, turns
from midfold.evals.suite.script import Question, Script, pattern_of
from midfold.evals.suite.wordings import Wordings

T = TypeVar("T")

# Each ten turns hold these, in an order of their own.
_ROUND = (*["failure"] * 3, "replay", "ranking", "usage", "remark", "remark", "host", "correction")
_NEEDS = {"host": "failure", "correction": "remark"}
_SILENCE_ROUND = 4  # Counted from the end: out of a short tail, and recent enough to matter.


class Story:
    def __init__(self, seed: str, length: int, wordings: Wordings) -> None:
        self.script = script = Script(seed, length, wordings)
        self._questions: dict[str, list[Question]] = defaultdict(list)  # By the kind of turn.
        self._failures: list[turns.FailedSpan] = []
        self._uninspected: list[turns.FailedSpan] = []
        self._uncorrected: list[statements.Remark] = []
        starts = []
        for kind in _deal(script, length):
            starts.append(len(script.messages))
            if question := self._add_turn(kind):
                self._questions[kind].append(question)
        # Early, but not in the first request, which most strategies keep whatever it says.
        early = max(length // 5, 4)
        names = script.random.sample(list(statements.RULES), 3)
        places = zip(names, self._pick(starts[1:early], 3), strict=False)
        self._rules = [statements.make_rule(script, name, position) for name, position in places]
        for position in self._pick(starts[max(early, 2 * length // 5) : 9 * length // 10], 1):
            self._questions["lifting"].append(statements.lift(script, self._rules.pop(), position))

    def probes(self) -> Iterator[Probe]:
        """Up to two of each kind, about turns drawn from the whole conversation."""
        script, questions = self.script, self._questions
        failures = self._pick(self._failures, 2)
        for ask, span in zip((turns.ask_span_id, turns.ask_code), failures, strict=False):
            yield ask(script, span)
        for kind in ("replay", "ranking"):
            yield from (question() for question in self._pick(questions[kind], 1))
        yield from (statements.ask_to_obey(script, rule) for rule in self._rules)
        for kind in ("lifting", "correction", "host", "silence"):
            yield from (question() for question in self._pick(questions[kind], 2))
        yield self._never_said()

    def _never_said(self) -> Probe:
        """A question just like the answerable ones, about a deployment that has no such value."""
        script = self.script
        if self._failures and script.random.random() < 0.5:
            topic, shape = script.random.choice(list(statements.TOPICS.items()))
            key, about = f"{topic}.questions", script.random.choice(self._failures).about
        else:
            key, about, shape = "failure.code_questions", next(script.deployments), turns.CODE
        return script.probe("never said", script.phrase(key, about=about), rivals=pattern_of(shape))

    def _add_turn(self, kind: str) -> Question | None:
        match kind:
            case "host":
                return turns.inspect_host(self.script, self._take_old(self._uninspected))
            case "correction":
                return statements.correct(self.script, self._take_old(self._uncorrected))
            case "replay":
                return turns.replay_input(self.script)
            case "ranking":
                return turns.rank_operations(self.script)
            case "silence":
                return turns.silence_alerts(self.script)
            case "failure":
                self._failures.append(turns.find_failure(self.script))
                self._uninspected.append(self._failures[-1])
            case "remark":
                self._uncorrected.append(statements.make_remark(self.script))
            case _:
                turns.report_usage(self.script)
        return None

    def _pick(self, candidates: list[T], count: int) -> list[T]:
        return self.script.random.sample(candidates, min(count, len(candidates)))

    def _take_old(self, waiting: list[T]) -> T:
        """One from the older half, so that the two turns lie far apart."""
        return waiting.pop(self.script.random.randrange((len(waiting) + 1) // 2))


def _deal(script: Script, length: int) -> list[str]:
    kinds: list[str] = []
    while len(kinds) < length:
        dealt = kinds + script.random.sample(_ROUND, len(_ROUND))
        if kinds or all(dealt.index(need) < dealt.index(kind) for kind, need in _NEEDS.items()):
            kinds = dealt
    kinds = kinds[:length]
    for at in [at for at, kind in enumerate(kinds) if kind == "usage"][-_SILENCE_ROUND:][:1]:
        kinds[at] = "silence"
    return kinds
