"""Reads the spans of a run as steps, each once.

A tool call can be recorded three times: in the reply that asks for it, as a span, and with its
result in every later prompt. Any of the three may be missing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import orjson

from midfold.text.failures import failure_in, telling_line
from midfold.traces.analysis.errors import cascades, is_pause
from midfold.traces.analysis.loops import role_of
from midfold.traces.analysis.runs import span_facts
from midfold.traces.analysis.runs.recovery import with_recoveries
from midfold.traces.analysis.runs.run import Prompt, Run, RunStep, StepKind, ThreadMessage
from midfold.traces.analysis.runs.shape import STAGE, Shape
from midfold.traces.analysis.runs.threads import PREAMBLE, OpenThread, Threads
from midfold.traces.analysis.tree import Node, Tree
from midfold.traces.analysis.usage import ModelCall, model_calls
from midfold.traces.dialogue import (
    RecordedMessage,
    arguments_of,
    messages_in,
    prompt_of,
    reply_in,
    reply_of,
    request_in,
    result_of,
)
from midfold.traces.readers.recorded import COMPACTED, CONTINUES, TRAILING
from midfold.traces.readers.values import decoded
from midfold.traces.span import Span

Records = Mapping[tuple[str, str], Span]  # by trace id and span id
NO_MESSAGE = "no message"


def read_run(id: str, trees: Sequence[Tree], records: Records) -> Run:
    """`trees` are in order of time."""
    reader = _Reader(records)
    for tree in trees:
        reader.read(tree)
    reader.close_calls(None)
    roots = (reader.record(tree.root) for tree in reversed(trees))
    outcomes = (span_facts.outcome_in(orjson.loads(root.attributes)) for root in roots)
    return Run(
        id=id,
        trace_ids=[tree.trace_id for tree in trees],
        steps=with_recoveries(reader.steps),
        threads=reader.threads.all,
        calls=list(reader.usage.values()),
        result_steps=reader.result_steps,
        outcome=next((each for each in outcomes if each is not None), None),
    )


@dataclass(eq=False)
class _OpenCall:
    """A tool call whose result no prompt has shown yet."""

    call: ThreadMessage
    node: Node
    depth: int
    thread: OpenThread | None
    step: int | None = None  # its number, once it is a step


class _Reader:
    def __init__(self, records: Records) -> None:
        self.steps: list[RunStep] = []
        self.threads = Threads()
        self.usage: dict[Node, ModelCall] = {}
        self.result_steps: dict[ThreadMessage, int] = {}
        self._records = records
        self._open_calls: list[_OpenCall] = []
        self._systems: set[str] = set()

    def record(self, node: Node) -> Span:
        """A span that has just been deleted reads as one that recorded nothing."""
        span = node.span
        return self._records.get((span.trace_id, span.span_id)) or Span(*span[:8])

    def read(self, tree: Tree) -> None:
        shape = Shape(tree, self.record)
        self.usage |= {call.node: call for call in model_calls(tree)}
        origins = {cascade.origin for cascade in cascades(tree)}
        tops = (n for n in shape.nodes if not n.parent or shape.roles[n] in ("agent", "chain"))
        top = next((node for node in tops if self.record(node).input), tree.root)
        is_own_step = shape.roles[top] in ("llm", "tool")
        prompts = (self.record(n).input for n in shape.nodes if shape.roles[n] == "llm")
        if (
            not is_own_step
            and (asked := self.record(top).input)
            and not any(map(request_in, prompts))
        ):
            self._add("user", top, 0, request_in(asked) or asked)
        first_step = len(self.steps)
        for node in shape.nodes:
            if node in shape.calls:
                self._model_call(shape.layers(node), shape.agents[node], shape.depth(node))
            elif shape.roles[node] == "tool" and not self._repeats_parent(node, shape):
                self._tool_call(node, shape)
            elif node in origins and shape.roles[node] != "stage":
                self._add("error", node, shape.depth(node), None, failure=_status(node))
            elif _is_first_to_pause(node):
                self._add("pause", node, shape.depth(node), node.span.status_message)
        has_replied = any(s.kind == "reply" and s.text for s in self.steps[first_step:])
        if not (has_replied or is_own_step) and (answer := self.record(top).output):
            self._add("reply", top, 0, reply_in(answer) or answer)
        for node in shape.nodes:
            if shape.roles[node] == "agent" and (thread := self.threads.latest(node)):
                last_words = orjson.loads(self.record(node).attributes).get(TRAILING)
                news = span_facts.entries_of(messages_in(last_words), thread.reply)
                thread.thread.history.extend(news)
                self._show(news, thread, node, thread.thread.depth)

    def _add(self, kind: StepKind, node: Node, depth: int, text: str | None, **more: Any) -> int:
        self.steps.append(RunStep(len(self.steps) + 1, kind, node, depth, text, **more))
        return len(self.steps)

    def _model_call(self, layers: list[Node], agent: Node | None, depth: int) -> None:
        spans = [self.record(node) for node in layers]
        attributes = {k: v for span in spans for k, v in orjson.loads(span.attributes).items()}
        usage = next((self.usage[node] for node in layers if node in self.usage), None)
        node = usage.node if usage else layers[0]
        replies = (span_facts.entries_of([reply_of(span.output)]) for span in spans)
        reply = max(replies, key=lambda entries: sum(1 + (e.source == "call") for e in entries))
        failed = next((each for each in layers if each.span.is_error), None)
        if not (usage or reply or failed or any(span.input for span in spans)) and self.usage:
            return  # Some frameworks mark each stage of a call with a span of its own.
        thread, kept, added = self._send(spans, attributes, node, agent, depth)
        is_compacted = bool(attributes.get(COMPACTED))
        step = len(self.steps) + 1
        thread.thread.prompts.append(
            Prompt(node, usage, step, kept, tuple(added), tuple(reply), is_compacted)
        )
        thread.reply, thread.unsent = reply, []
        thread.thread.history.extend(reply)
        calls = [entry for entry in reply if entry.source == "call"]
        self._open_calls += [_OpenCall(call, node, depth, thread) for call in calls]
        text = "".join(entry.text for entry in reply if entry.source == "reply") or None
        is_cut_off = any(span_facts.is_cut_off(span, attributes) for span in spans)
        if failed and is_pause(failed.span.status_message):
            self._add("pause", failed, depth, failed.span.status_message)
        elif text or failed or is_cut_off or not calls:
            failure = failed and _status(failed)
            self._add("reply", failed or node, depth, text, failure=failure, is_cut_off=is_cut_off)
        thread.blank_step = 0 if reply or failed else len(self.steps)

    def _send(
        self,
        spans: list[Span],
        attributes: dict[str, Any],
        node: Node,
        agent: Node | None,
        depth: int,
    ) -> tuple[OpenThread, int, list[ThreadMessage]]:
        """Adds the steps that a call's prompt is the first to show."""
        messages = max(map(prompt_of, spans), key=_fullness) or _as_request(spans[0].input)
        latest = self.threads.latest(agent)
        is_rest = attributes.get(CONTINUES) or not messages or messages[0].results
        if latest and is_rest:
            thread = self.threads.use(latest, agent, depth)
            news = span_facts.entries_of(messages, thread.reply) or thread.unsent
            kept, added = thread.extend(news)
            thread.thread.history.extend(news)
        else:
            schemas = max((span_facts.tool_schemas(span, attributes) for span in spans), key=len)
            entries = span_facts.entries_of(messages)
            listed = [entry for entry in entries if entry.source == "tools"]
            prompt = [*(listed or schemas), *(each for each in entries if each.source != "tools")]
            is_compacted = attributes.get(COMPACTED)
            found = latest if is_compacted else self.threads.carried_on_by(prompt, agent)
            thread = self.threads.use(found, agent, depth)
            news = self._unseen(prompt, thread, node, depth)
            kept, added = thread.replace(prompt)
            if is_compacted:
                self._add("compaction", node, depth, None)
            else:
                thread.thread.history.extend(news)
        self._show(news, thread, node, depth)
        self.close_calls(thread)
        return thread, kept, added

    def _unseen(
        self, prompt: list[ThreadMessage], thread: OpenThread, node: Node, depth: int
    ) -> list[ThreadMessage]:
        """The news in a whole prompt, without the last reply, which is known already."""
        news = thread.news_in(prompt)
        if not thread.prompt:
            return [*(entry for entry in prompt if entry.source in PREAMBLE), *news]
        echo = next(
            (at for at, e in enumerate(news) if e.source not in ("reply", "call")), len(news)
        )
        return news[echo:] if thread.reply else news

    def _show(self, news: list[ThreadMessage], thread: OpenThread, node: Node, depth: int) -> None:
        for entry in news:
            if entry.source == "call":
                if not self._open_call(entry, has_step=True):
                    self._open_calls.append(_OpenCall(entry, node, depth, thread))
            elif entry.source == "result":
                self._result(entry, node, depth)
            elif entry.source == "reply" and (at := thread.blank_step):
                self.steps[at - 1], thread.blank_step = (
                    replace(self.steps[at - 1], text=entry.text),
                    0,
                )
            elif entry.source != "tools" and entry.text not in self._systems:
                self._add(entry.source, node, depth, entry.text)
                self._systems.update([entry.text] if entry.source == "system" else [])

    def _result(self, result: ThreadMessage, node: Node, depth: int) -> None:
        call = self._open_call(result) or self._call_that_gave(result.text)
        call = call or _OpenCall(result._replace(text=""), node, depth, None)
        if call in self._open_calls:
            self._open_calls.remove(call)
        number = self.result_steps[result] = call.step or self._add_call(call)
        step = self.steps[number - 1]
        if step.text is None:
            judged = _judged(step, result.text, result.is_error)
            self.steps[number - 1] = replace(step, text=result.text) if step.failure else judged

    def _tool_call(self, node: Node, shape: Shape) -> None:
        span, depth = self.record(node), shape.depth(node)
        if later := shape.stages.get(node):
            stages = [self.record(each) for each in (node, *later)]
            output = next((each.output for each in stages if each.output), None)
            span = span._replace(name=STAGE.sub("", span.name), output=output)
        name, call_id = span_facts.tool_called(span, orjson.loads(span.attributes))
        result, thread = result_of(span.output), self.threads.latest(shape.agents[node])
        own = ThreadMessage("call", arguments_of(span.input), name, call_id or result.call_id)
        call = self._open_call(own, has_step=False)
        if not call:
            self._open_calls.append(call := _OpenCall(own, node, depth, thread))
        call.node = node = next((each for each in later or () if each.span.is_error), node)
        call.step = self._add_call(call)
        text = None if span.output is None else result.text
        step = _judged(self.steps[-1], text, result.is_error or node.span.is_error)
        self.steps[-1] = step
        if thread and text is not None:
            thread.unsent.append(ThreadMessage("result", text, step.tool, step.call_id))

    def _repeats_parent(self, node: Node, shape: Shape) -> bool:
        """A framework and the tool's own library may each record the call."""
        above = node.parent
        if not above or shape.roles[above] != "tool" or node.span.is_error > above.span.is_error:
            return False
        inner, outer = self.record(node), self.record(above)
        return not (inner.input or inner.output) or decoded(inner.input) == decoded(outer.input)

    def _open_call(self, entry: ThreadMessage, has_step: bool | None = None) -> _OpenCall | None:
        """By id, or else by name, and among calls of one tool by arguments and then by order."""
        calls = [c for c in self._open_calls[-64:] if has_step in (None, c.step is not None)]
        same_id = [each for each in calls if entry.call_id and each.call.call_id == entry.call_id]
        named = [each for each in same_id or calls if each.call.tool == entry.tool] or same_id
        arguments = decoded(entry.text) if len(named) > 1 and entry.source == "call" else None
        alike = (each for each in named if arguments and decoded(each.call.text) == arguments)
        return next(alike, named[0] if named else None)

    def _call_that_gave(self, text: str) -> _OpenCall | None:
        """An agent that asks for tools in plain text gives their results neither id nor name."""
        steps = ((call, self.steps[call.step - 1]) for call in self._open_calls[-64:] if call.step)
        return next((call for call, step in steps if text in (step.text, step.failure)), None)

    def _add_call(self, open: _OpenCall) -> int:
        _, arguments, tool, call_id, _ = open.call
        return self._add(
            "tool", open.node, open.depth, None, tool=tool, arguments=arguments, call_id=call_id
        )

    def close_calls(self, thread: OpenThread | None) -> None:
        """Those of a thread, or all. One that left neither a span nor a result is a step too."""
        closing = [call for call in self._open_calls if thread in (None, call.thread)]
        self._open_calls = [call for call in self._open_calls if thread not in (None, call.thread)]
        for call in closing:
            if call.step is None:
                self._add_call(call)


def _judged(step: RunStep, result: str | None, is_error: bool) -> RunStep:
    """A tool's step with its result, and with what went wrong if anything did."""
    span = step.node.span
    status = span.status_message if span.is_error and role_of(step.node) == "tool" else None
    if is_error and (is_pause(status) or is_pause(result)):
        return replace(step, kind="pause", text=status or result)
    failure = failure_in(result) if result else None
    if is_error:
        # A status is often the start of the result, whose end may say more.
        is_whole = status and not (result and result.lstrip().startswith(status.strip()[:20]))
        failure = telling_line(status if status and is_whole else result or "") or NO_MESSAGE
    return replace(step, text=result, failure=failure)


def _fullness(messages: list[RecordedMessage]) -> tuple[int, int]:
    return len(messages), sum(len(message.calls) for message in messages)


def _as_request(prompt: str | None) -> list[RecordedMessage]:
    """A completion's prompt is plain text. JSON that was cut short is no one's words."""
    is_text = prompt and not prompt.lstrip().startswith(("{", "["))
    return messages_in([{"role": "user", "content": prompt}]) if is_text else []


def _status(node: Node) -> str:
    return telling_line(node.span.status_message or "") or NO_MESSAGE


def _is_first_to_pause(node: Node) -> bool:
    is_paused = node.span.is_error and is_pause(node.span.status_message)
    return is_paused and not any(child.span.is_error for child in node.children)
