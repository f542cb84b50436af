"""Finds runs in a store. The traces of a session are one run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from midfold.errors import MidfoldError
from midfold.formats.origin import with_origin
from midfold.traces.analysis.lookup import Target, load_forest, load_tree, resolve
from midfold.traces.analysis.loops import role_of
from midfold.traces.analysis.runs.reading import read_run
from midfold.traces.analysis.runs.run import Run, ThreadMessage
from midfold.traces.analysis.tree import Tree
from midfold.traces.span import Span
from midfold.traces.store.base import Selection
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import word

BATCH_SPANS = 2_000
_AGENT_ROLES = ("llm", "tool")


def load_run(store: SpanStore, id: str) -> tuple[Run, Target | None]:
    """The run that holds a trace or a span, and which that is; or a session, and None."""
    target, session = None, id.strip()
    trace_ids = _traces_of(store, session) if session else set()
    if not trace_ids:
        target = resolve(store, id)
        session = _session_of(load_tree(store, target.trace_id))
        trace_ids = {target.trace_id, *(_traces_of(store, session) if session else ())}
    trees = load_forest(store, Selection(trace_ids))
    if not any(map(_is_agents, trees)):
        raise MidfoldError(f"{word(id)} has no model call or tool call, so it is no agent's run.")
    return next(read_runs(store, [sorted(trees, key=_start)]))[0], target


def sessions_in(forest: Iterable[Tree]) -> list[list[Tree]]:
    """The traces of each run in order of time, and the newest run first."""
    sessions: dict[tuple[bool, str], list[Tree]] = defaultdict(list)
    for tree in sorted(filter(_is_agents, forest), key=_start):
        session = _session_of(tree)
        sessions[bool(session), session or tree.trace_id].append(tree)
    return sorted(sessions.values(), key=lambda trees: -_start(trees[-1]))


def read_runs(store: SpanStore, sessions: Iterable[list[Tree]]) -> Iterator[tuple[Run, int]]:
    """Each run, and the characters that were read for it."""
    for batch in _batches(sessions):
        wanted = Selection(trace_ids={tree.trace_id for trees in batch for tree in trees})
        records: dict[tuple[str, str], Span] = {}
        sizes: dict[str, int] = defaultdict(int)
        for span in store.stream(wanted):
            key = span.trace_id, span.span_id
            records[key] = max(span, records.get(key, span), key=_size)
            sizes[span.trace_id] += _size(span)
        for trees in batch:
            id = _session_of(trees[0]) if len(trees) > 1 else trees[0].trace_id
            yield read_run(id, trees, records), sum(sizes[tree.trace_id] for tree in trees)


def recorded_messages(store: SpanStore, id: str) -> list[dict[str, Any]]:
    """All that was said in a run's main conversation, as OpenAI chat messages."""
    thread = load_run(store, id)[0].main_thread
    if not (thread and any(entry.source == "user" for entry in thread.history)):
        raise MidfoldError(f"The run {word(id)} has no recorded prompts.")
    messages: list[dict[str, Any]] = []
    waiting: list[tuple[ThreadMessage, str]] = []
    for number, entry in enumerate(thread.history):
        if entry.source == "call":
            call_id = entry.call_id if entry.call_id not in ("", entry.tool) else f"call_{number}"
            waiting.append((entry, call_id))
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            function = {"name": entry.tool, "arguments": entry.text}
            call = {"id": call_id, "type": "function", "function": function}
            messages[-1].setdefault("tool_calls", []).append(call)
        elif entry.source == "result":
            answered = [
                w for w in waiting if (w[0].call_id, w[0].tool) == (entry.call_id, entry.tool)
            ]
            waiting = [each for each in waiting if each not in answered[:1]]
            call_id = answered[0][1] if answered else entry.call_id
            messages.append({"role": "tool", "tool_call_id": call_id, "content": entry.text})
        elif entry.source == "program":
            messages.append(with_origin({"role": "user", "content": entry.text}, "program"))
        elif entry.source != "tools":
            role = "assistant" if entry.source == "reply" else entry.source
            messages.append({"role": role, "content": entry.text})
    return messages


def _traces_of(store: SpanStore, session: str) -> set[str]:
    return {trace.trace_id for trace in store.traces(Selection(session_id=session))}


def _batches(sessions: Iterable[list[Tree]]) -> Iterator[list[list[Tree]]]:
    batch, spans = [], 0
    for trees in sessions:
        batch.append(trees)
        spans += sum(len(tree.nodes) for tree in trees)
        if spans >= BATCH_SPANS:
            yield batch
            batch, spans = [], 0
    if batch:
        yield batch


def _is_agents(tree: Tree) -> bool:
    return any(role_of(node) in _AGENT_ROLES for node in tree.nodes)


def _session_of(tree: Tree) -> str:
    return tree.root.span.session_id or ""


def _start(tree: Tree) -> int:
    return tree.root.start_ns


def _size(span: Span) -> int:
    return len(span.input or "") + len(span.output or "") + len(span.attributes)
