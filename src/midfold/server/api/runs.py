"""An agent's run or session: its steps, and what filled the prompt at each call."""

from collections import Counter

from starlette.requests import Request

from midfold.server.api.endpoint import Json, required
from midfold.server.api.traces import record_key
from midfold.text.lines import clip
from midfold.traces.analysis.runs import Run, RunStep, load_run
from midfold.traces.analysis.runs.breaks import cause_of
from midfold.traces.analysis.runs.window import Part, window_of
from midfold.traces.analysis.tree import Node
from midfold.traces.analysis.usage import total_usage, usage_by_model
from midfold.traces.readers.values import decoded
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import plain

MAX_STEP_CHARACTERS = 4_000  # Its span has the rest.
TOOLS_NAMED = 3  # those whose results fill the most
_PARTS = {  # from the bottom of the chart
    "unrecorded": "not recorded",
    "tools": "instructions and schemas",
    "system": "instructions and schemas",
    "user": "user",
    "program": "program",
    "reply": "replies and calls",
    "call": "replies and calls",
}


def run(store: SpanStore, request: Request) -> Json:
    """`id` is a trace's or a session's."""
    found, _ = load_run(store, required(request, "id"))
    return {
        "id": found.id,
        "traces": found.trace_ids,
        "outcome": found.outcome,
        "usage": total_usage(usage_by_model(found.calls)),
        "steps": list(map(_step, found.steps)),
        "window": _window(found),
    }


def _step(step: RunStep) -> Json:
    fields = ("number", "kind", "depth", "tool", "failure", "is_cut_off", "recovered_at")
    return {
        **{name: getattr(step, name) for name in fields},
        "text": step.text and step.text[:MAX_STEP_CHARACTERS],
        "arguments": clip(_arguments(step.arguments), MAX_STEP_CHARACTERS),
        "is_whole": len(step.text or "") <= MAX_STEP_CHARACTERS,
        "place": _place(step.node),
    }


def _arguments(recorded: str) -> str:
    """A line for each, and text without JSON's escapes."""
    fields = decoded(recorded)
    if not isinstance(fields, dict):
        return recorded
    return "\n".join(f"{key}: {plain(value)}" for key, value in fields.items())


def _window(run: Run) -> Json | None:
    """Of the main agent."""
    if not (thread := run.main_thread):
        return None
    window = window_of(run, thread)
    results = [part for part, _ in window.totals.most_common() if part.tool]
    named = {part: f"{part.tool} results" for part in results[:TOOLS_NAMED]}
    other = "other results" if named else "tools' results"

    def by_label(parts: Counter[Part]) -> Counter[str]:
        sizes: Counter[str] = Counter()
        for part, tokens in parts.items():
            sizes[named.get(part) or _PARTS.get(part.source, other)] += tokens
        return sizes

    prompts = [
        {
            "call": prompt.call,
            "step": prompt.step,
            "place": _place(prompt.node),
            "tokens": prompt.tokens,
            "cached": prompt.cached_tokens,
            "parts": by_label(prompt.parts),
        }
        for prompt in window.prompts
    ]
    breaks = [
        {
            "call": found.call,
            "place": _place(found.node),
            "is_compaction": found.is_compaction,
            "cause": cause_of(found),
            "lost_tokens": found.lost_tokens,
            "extra_cost": found.extra_cost,
        }
        for found in window.breaks
    ]
    labels = [*dict.fromkeys(_PARTS.values()), other, *named.values()]
    return {"labels": labels, "prompts": prompts, "breaks": breaks, "is_counted": window.is_counted}


def _place(node: Node) -> Json:
    span = node.span
    return {"trace": span.trace_id, "span": span.span_id, "record": record_key(span)}
