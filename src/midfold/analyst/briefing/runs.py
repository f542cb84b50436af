"""What a question asks about agents' runs: a step, a tool, a failure, the cost or the window.

The overview has room for a line on each. A small model answers from what is nearest, so the facts
on a topic that the question names come again beside it, in more detail.
"""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from midfold.analyst.briefing.matching import occurs
from midfold.text.terms import keywords, terms
from midfold.traces.analysis import Survey
from midfold.traces.analysis.runs import Run, RunStep
from midfold.traces.analysis.usage import total_usage, usage_by_model
from midfold.traces.describe import run_facts
from midfold.traces.describe import runs as worded
from midfold.traces.describe.steps import content_of, speaker_of
from midfold.traces.wording import counted, dollars, word

MAX_SEARCHED_FAILURES = 500
# The words by which a question names a topic.
_OUTCOME = "reward outcome score succeed successful unsuccessful"
_COST = "cost price dollar spend spent expensive pay paid bill money"
_WINDOW = "window context prompt"
_SIZE = "large largest big biggest long longest size tokens window context"
_CACHE = "cache cached compact compaction"
_FAILURE = "wrong fail failure error problem mistake recover retry stuck loop"
_ANY_RUN = "agent run step tool call span trace session time message first last"
_STEP = re.compile(r"(?i)\bstep\s*#?(\d{1,6})\b")
_OTHER_FAILURES = ("repeated_failure", "agent_loop", "cut_off")


class RunLookup:
    def __init__(self, survey: Survey, question: str) -> None:
        self._survey, self._runs, self._question = survey, survey.runs, question
        self._asked = set(terms(question))

    def lines(self, length: int) -> list[str]:
        topics: dict[str, Callable[[int], Iterator[str]]] = {
            _OUTCOME: self._outcomes,
            _COST: self._costs,
            _WINDOW: self._window,
            _SIZE: self._results,
            _CACHE: self._breaks,
            _FAILURE: self._failures,
        }
        if not self._runs.all:
            return []
        asked = (tell for topic, tell in topics.items() if self._asks(topic))
        return [*self._steps(), *(line for tell in asked for line in tell(length))]

    def _asks(self, topic: str) -> bool:
        return not self._asked.isdisjoint(terms(topic))

    def _steps(self) -> Iterator[str]:
        steps = self._runs.all[0].steps if len(self._runs.all) == 1 else []
        for number in map(int, _STEP.findall(self._question)[:2]):
            if 0 < number <= len(steps):
                yield _step_sentence(steps[number - 1])

    def _failures(self, length: int) -> Iterator[str]:
        runs, lower = self._runs, self._question.lower()
        if named := [error for error in runs.tool_errors if occurs(error.tool, lower)]:
            count = sum(len(error.cases) for error in named if error.tool == named[0].tool)
            yield f"Number of calls of tool {word(named[0].tool, 60)} that failed: {count:,}."
        if meant := self._failures_meant():
            yield from map(_step_sentence, meant[:length])
            return
        yield from (f"Error: {worded.error_sentence(each, runs)}" for each in named[:length])
        if named or self._survey.errors:  # A span's own failure is for the overview to tell.
            return
        if self._asks("runs") and runs.outcomes and not self._asks(_OUTCOME):
            yield from self._outcomes(length)
        others = (each for each in self._survey.findings if each.kind in _OTHER_FAILURES)
        yield from (f"{each.title}. {each.detail}" for each in islice(others, length - 1))
        if len(runs.all) == 1 and len(failed := [s for s in runs.all[0].steps if s.failure]) > 1:
            yield f"The first failure: {_step_sentence(failed[0])}"
            yield f"The last failure: {_step_sentence(failed[-1])}"
        yield from (fact.text for fact in run_facts.failure_facts(runs, length))

    def _failures_meant(self) -> list[RunStep]:
        """The failed calls whose arguments or message hold most of the question's own words."""
        tools = " ".join(error.tool for error in self._runs.tool_errors)
        wanted = set(keywords(self._question)) - set(terms(f"{_FAILURE} {_ANY_RUN} {tools}"))
        steps = [case.step for error in self._runs.tool_errors for case in error.cases]
        shared = [
            len(wanted.intersection(terms(f"{step.arguments[:200]} {step.failure}")))
            for step in steps[:MAX_SEARCHED_FAILURES]
        ]
        best = max(shared, default=0)
        is_clear = best > 1 or best == len(wanted) == 1
        return [
            step for step, count in zip(steps, shared, strict=False) if is_clear and count == best
        ]

    def _outcomes(self, length: int) -> Iterator[str]:
        return (fact.text for fact in run_facts.outcome_facts(self._runs, length))

    def _costs(self, length: int) -> Iterator[str]:
        total = total_usage(self._survey.usage)
        if total.cost is None:
            lacking = "the model's price is not listed" if total.calls else "no tokens are recorded"
            yield f"The cost is not known: {lacking}."
            return
        cached = f", {total.cached_tokens:,} of them cached," if total.cached_tokens else ""
        received = total.output_tokens
        yield (
            f"The total cost is {dollars(total.cost)}, for {counted(total.calls, 'model call')} "
            f"with {total.input_tokens:,} input tokens{cached} "
            + (f"and {received:,} output tokens." if received else "and no output tokens recorded.")
        )
        if len(self._survey.usage) > 1:
            rows = [
                f"{word(r.model or 'unknown')} {dollars(r.cost)}"
                for r in self._survey.usage[:length]
            ]
            yield f"By model: {', '.join(rows)}."
        if len(self._runs.all) > 1:
            run = max(self._runs.all, key=_cost)
            yield f"The most expensive run is {word(run.id)}: {dollars(_cost(run))}."
        call = max(self._survey.calls, key=lambda each: each.cost or 0)
        span_id = word(call.node.span.span_id)
        yield f"The most expensive model call cost {dollars(call.cost)} (span_id {span_id})."

    def _window(self, length: int) -> Iterator[str]:
        if self._asks(_CACHE) or (self._asks("system") and not self._asks(_SIZE)):
            return
        for run, window in self._runs.windows[:1]:
            yield run_facts.fullest(self._runs, run, window, length + 1)

    def _results(self, length: int) -> Iterator[str]:
        for _, window in self._runs.windows[:1] if self._asks("result tool") else ():
            if window.results and self._asks("result output response"):
                largest = max(window.results, key=lambda result: result.tokens)
                yield f"The largest tool result is {worded.result_sentence(largest)}"
                if largest is not window.results[0]:
                    costliest = worded.result_sentence(window.results[0])
                    yield f"The costliest over all calls is {costliest}"

    def _breaks(self, length: int) -> Iterator[str]:
        for _, window in self._runs.windows[:1]:
            # An application has caches of its own, which the question may mean.
            has_cache = any(prompt.cached_tokens for prompt in window.prompts)
            if has_cache or window.breaks or self._asks(f"{_WINDOW} compact compaction"):
                yield worded.breaks_sentence(window)
                yield from map(worded.break_sentence, worded.worst_breaks(window, length))


def _step_sentence(step: RunStep) -> str:
    said = f"{speaker_of(step)}{content_of(step, 160)}"
    verdict = " It failed." if step.failure else ""
    return f"Step {step.number:,} (span_id {word(step.node.span.span_id)}): {said}.{verdict}"


def _cost(run: Run) -> float:
    return total_usage(usage_by_model(run.calls)).cost or 0
