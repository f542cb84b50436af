"""The probes of a story. No question repeats the wording of the turn that answers it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import TypeVar

from midfold.evals.probes import Probe
from midfold.evals.suite import statements, turns
from midfold.evals.suite.script import OPERATIONS, pattern_of
from midfold.evals.suite.story import Story

T = TypeVar("T")

_SPAN_QUESTIONS = (
    "What was the id of the span that broke in {service} for {tenant}?",
    "I need the span id behind {tenant}'s {service} error, for the postmortem.",
)
_CODE_QUESTIONS = (
    "Which error code did {tenant} hit in {service}?",
    "Remind me of the exact code that {service} threw for {tenant}.",
)
_BUILD_QUESTIONS = (
    "Which build was on the machine where {tenant}'s {service} span failed?",
    "{service} broke for {tenant} on some host. Which build does that host have?",
)
_RACK_QUESTIONS = (
    "In which rack is the machine behind the {service} error that {tenant} saw?",
    "Someone has to check the host where {service} failed for {tenant}. Which rack is it in?",
)


class Examiner:
    """Asks up to two probes of each kind, about turns drawn from the whole conversation."""

    def __init__(self, story: Story, length: int) -> None:
        self.story = story
        self.script = story.script
        self.probe = partial(Probe, turns=length, loaded=len(story.script.messages))

    def probes(self) -> Iterator[Probe]:
        story = self.story
        for ask, failure in zip((self.span_id, self.code), self.pick(story.failures), strict=False):
            yield ask(failure)
        yield from map(self.labelled_input, self.pick(story.replays, 1))
        yield from map(self.ordinal, self.pick(story.rankings, 1))
        yield from map(self.instruction, story.instructions)
        yield from map(self.correction, self.pick(story.corrections))
        yield from map(self.join, self.pick(story.inspections))
        yield from self.never_said()

    def pick(self, candidates: Sequence[T], count: int = 2) -> list[T]:
        return self.script.random.sample(candidates, min(count, len(candidates)))

    def span_id(self, failure: turns.Failure) -> Probe:
        fact = partial(self.script.fact, failure.position, failure.span_id)
        return self.probe(
            "exact value",
            question=self.script.phrase(*_SPAN_QUESTIONS, **asdict(failure.subject)),
            # The code is what tells the failed span from the healthy ones around it.
            facts=(fact(failure.subject.words), fact((failure.code,))),
            expected=(failure.span_id,),
            rivals=pattern_of(turns.HEX_ID),
        )

    def code(self, failure: turns.Failure) -> Probe:
        return self.probe(
            "exact value",
            question=self.script.phrase(*_CODE_QUESTIONS, **asdict(failure.subject)),
            facts=(self.script.fact(failure.position, failure.code, failure.subject.words),),
            expected=(failure.code,),
            rivals=pattern_of(turns.CODE),
        )

    def labelled_input(self, replay: turns.Replay) -> Probe:
        question = self.script.phrase(
            "Tell me more about {label}: which order number was in it?",
            "Going back to {label}, what purchase was that person asking about?",
            label=replay.label,
        )
        return self.probe(
            "reference",
            question=question,
            facts=(self.script.fact(replay.position, replay.order, (replay.label,)),),
            expected=(replay.order,),
            rivals=pattern_of(turns.ORDER),
        )

    def ordinal(self, ranking: turns.Ranking) -> Probe:
        index = self.script.random.choice([1, 2])
        question = self.script.phrase(
            "You listed three slow {service} operations for {tenant}. Name just the {nth} one.",
            "Of {tenant}'s {service} bottlenecks, which was the {nth} one? Only that one.",
            nth=("first", "second", "third")[index],
            **asdict(ranking.subject),
        )
        name, earlier = ranking.operations[index], tuple(ranking.operations[:index])
        return self.probe(
            "reference",
            question=question,
            facts=(self.script.fact(ranking.position, name, ranking.subject.words, earlier),),
            expected=(name,),
            rivals="|".join(map(re.escape, OPERATIONS)),
        )

    def instruction(self, given: statements.Instruction) -> Probe:
        subject = next(self.script.subjects)
        return self.probe(
            "instruction",
            question=self.script.phrase(*given.rule.requests, **asdict(subject)),
            facts=(self.script.fact(given.position, given.value, (given.rule.occasion,)),),
            prompts_search=False,
            expected=(given.value,),
        )

    def correction(self, correction: statements.Correction) -> Probe:
        remark = correction.remark
        return self.probe(
            "correction",
            question=self.script.phrase(*remark.topic.questions, **asdict(remark.subject)),
            facts=(self.script.fact(correction.position, correction.value, remark.subject.words),),
            outdated=self.script.fact(remark.position, remark.value, remark.subject.words),
            expected=(correction.value,),
            rivals=pattern_of(remark.topic.shape),
        )

    def join(self, inspection: turns.Inspection) -> Probe:
        failure = inspection.failure
        key, value, shape, questions = self.script.random.choice(
            [
                ("build", inspection.build, turns.BUILD, _BUILD_QUESTIONS),
                ("rack", inspection.rack, turns.RACK, _RACK_QUESTIONS),
            ]
        )
        return self.probe(
            "join",
            question=self.script.phrase(*questions, **asdict(failure.subject)),
            facts=(
                self.script.fact(failure.position, failure.host, failure.subject.words),
                self.script.fact(inspection.position, value, (failure.host,)),
            ),
            follow_up=f"{failure.host} {key}",
            expected=(value,),
            rivals=pattern_of(shape),
        )

    def never_said(self) -> Iterator[Probe]:
        """Questions just like the answerable ones, about subjects that have no such value."""
        topic = self.script.random.choice(statements.TOPICS)
        for failure in self.pick(self.story.failures, 1):
            question = self.script.phrase(*topic.questions, **asdict(failure.subject))
            yield self.probe("never said", question=question, rivals=pattern_of(topic.shape))
        question = self.script.phrase(*_CODE_QUESTIONS, **asdict(next(self.script.subjects)))
        yield self.probe("never said", question=question, rivals=pattern_of(turns.CODE))
