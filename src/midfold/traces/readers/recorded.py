"""A recorded run as spans: an agent, and under it each model call and each tool call.

A model call's input is only what was added to the prompt, so that a run's size stays linear.
"""

from collections.abc import Iterator
from itertools import count

from midfold.files.problems import Record
from midfold.formats.origin import ORIGIN_KEY
from midfold.recordings.run import RecordedCall, RecordedRun, ToolCall, stable_id
from midfold.traces.readers.build import Resource, build_span
from midfold.traces.readers.conventions import Meaning
from midfold.traces.readers.usage import usage_attributes
from midfold.traces.readers.values import flattened, to_text
from midfold.traces.span import PROVISIONAL, Span

CONTINUES = "midfold.prompt.continues"
COMPACTED = "midfold.prompt.compacted"
TRAILING = "midfold.trailing_messages"
OUTCOME = "midfold.outcome"
MAX_MESSAGE = 2_000  # characters of a failed result; all of it is the span's output

# The span of the tool call that started each subagent, by session and subagent. A subagent has a
# file of its own, so the files of one import share this.
Launches = dict[tuple[str, str], str]


def spans_of(run: RecordedRun, launches: Launches) -> Iterator[Span]:
    spans = _Spans(run)
    launchers = {call_id: agent for agent, call_id in run.launches.items()}
    yield spans.agent(launches)
    for call in run.calls:
        yield spans.model_call(call)
        for number, tool in enumerate(call.tool_calls):
            yield (span := spans.tool_call(call, number, tool))
            # Claude Code's stream names a subagent by its call.
            launches[run.id, launchers.get(tool.call.id, tool.call.id)] = span.span_id


class _Spans:
    def __init__(self, run: RecordedRun) -> None:
        self._run = run
        self._agent_id = self._id(run.agent)
        self._resource = Resource.of({"service.name": run.program} if run.program else {})
        self._steps = count()

    def agent(self, launches: Launches) -> Span:
        run = self._run
        requests = (m for m in run.messages if m["role"] == "user" and ORIGIN_KEY not in m)
        request = next(requests, {}).get("content")
        answer = run.calls[-1].reply["content"] if run.calls else None
        return self._span(
            self._agent_id,
            launches.get((run.id, run.agent), self._id(None)) if run.agent else "",
            run.name,
            (run.start_ns, run.end_ns),
            Meaning("agent", input=to_text(request), output=to_text(answer)),
            flattened(dict(run.details), "metadata.")
            | {
                "gen_ai.agent.id": run.agent,
                OUTCOME: run.outcome,
                TRAILING: to_text(list(run.trailing) or None),
                PROVISIONAL: True,
            },
        )

    def model_call(self, call: RecordedCall) -> Span:
        is_first, is_last = call is self._run.calls[0], call is self._run.calls[-1]
        attributes = {
            CONTINUES: call.continues or None,
            COMPACTED: call.compaction,
            PROVISIONAL: is_last or None,
            "gen_ai.response.id": call.response_id,
            "gen_ai.response.finish_reasons": [call.stop_reason] if call.stop_reason else None,
            "gen_ai.tool.definitions": to_text(self._run.tools or None) if is_first else None,
        }
        return self._span(
            self._id(self._run.agent, call.id),
            self._agent_id,
            "chat",
            (call.start_ns, call.end_ns),
            Meaning("llm", call.model, input=to_text(call.added), output=to_text([call.reply])),
            attributes | usage_attributes(call.usage),
            call.error,
        )

    def tool_call(self, call: RecordedCall, number: int, tool: ToolCall) -> Span:
        result = tool.result
        return self._span(
            self._id(self._run.agent, call.id, number),
            self._agent_id,
            tool.call.name,
            (tool.start_ns, tool.end_ns),
            Meaning(
                "tool", input=to_text(tool.call.arguments), output=to_text(result and result.text)
            ),
            {"gen_ai.tool.call.id": tool.call.id or None, PROVISIONAL: not result or None},
            (result.text.strip()[:MAX_MESSAGE] or "error") if result and result.is_error else None,
        )

    def _id(self, *parts: object) -> str:
        return stable_id(self._run.id, *parts)[:16]

    def _span(
        self,
        span_id: str,
        parent_id: str,
        name: str,
        times: tuple[int | None, int | None],
        meaning: Meaning,
        attributes: Record,
        error: str | None = None,
    ) -> Span:
        """With no clock, a span's start is only its place in the run, and it has no duration."""
        start_ns, end_ns = times[0] or times[1] or self._run.start_ns, times[1]
        attributes["session.id"] = self._run.session
        return build_span(
            trace_id=self._run.id,
            span_id=span_id,
            parent_id=parent_id,
            name=name,
            start_ns=start_ns or next(self._steps),
            end_ns=max(end_ns, times[0]) if times[0] and end_ns else None,
            is_error=error is not None,
            message=error,
            resource=self._resource,
            stated=meaning,
            attributes={key: value for key, value in attributes.items() if value is not None},
        )
