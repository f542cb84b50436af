"""Prompts that grow from call to call, far beyond what a few more turns would add."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from itertools import pairwise

from midfold.traces.analysis.finding import Incident
from midfold.traces.analysis.usage import ModelCall

GROWTH_CALLS = 5
LONG_GROWTH_CALLS = 8
GROWTH_FACTOR = 3
GROWTH_TOKENS = 4_000
# The factor times the tokens gained: threefold by 13,000 tokens, or tenfold by 4,000.
GROWTH_PRODUCT = 40_000
# A prompt that starts large fills the window before it can triple.
DOUBLING_TOKENS = 50_000

# A trace can hold several conversations, and nothing in it says which call belongs to which.
_CONVERSATION_KEYS: tuple[Callable[[ModelCall], Hashable], ...] = (
    lambda call: next((n for n in call.node.ancestors() if n.span.kind == "agent"), None),
    lambda call: None,
    lambda call: (call.node.operation, call.model),
    lambda call: call.node.parent,
    lambda call: call.node.parent and call.node.parent.parent,
)


def context_growth(traces: list[list[ModelCall]]) -> Iterator[Incident]:
    """Within each trace, and then over the traces of a session, where each is one turn."""
    peaks = []
    for calls in traces:
        prompts = [c for c in calls if c.input_tokens and c.node.span.kind != "embedding"]
        if runs := _runaways(prompts):
            yield from map(_growth, runs)
        elif prompts:
            peaks.append(max(prompts, key=lambda call: call.input_tokens))
    for turns in _by_session(peaks):
        yield from map(_growth, _runaways(turns))


def _by_session(peaks: list[ModelCall]) -> list[list[ModelCall]]:
    sessions = defaultdict(list)
    for call in sorted(peaks, key=lambda call: call.node.start_ns):
        if name := call.node.span.session_id:
            sessions[name].append(call)
    return list(sessions.values())


def _runaways(calls: list[ModelCall]) -> list[list[ModelCall]]:
    if len(calls) < GROWTH_CALLS:
        return []
    for key in _CONVERSATION_KEYS:
        conversations = defaultdict(list)
        for call in calls:
            conversations[key(call)].append(call)
        runs = [run for each in conversations.values() for run in _rises(each) if _is_runaway(run)]
        if runs:
            return runs
    return []


def _rises(calls: list[ModelCall]) -> Iterator[list[ModelCall]]:
    """Runs in which no prompt is much smaller than the last, too long to be there by chance."""
    runs = [calls[:1]]
    for before, call in pairwise(calls):
        if call.input_tokens < before.input_tokens * 0.9 or not call.node.follows(before.node):
            runs.append([])
        runs[-1].append(call)
    shortest = max(GROWTH_CALLS, min(LONG_GROWTH_CALLS, len(calls) // 2))
    return (run for run in runs if len(run) >= shortest)


def _is_runaway(run: list[ModelCall]) -> bool:
    sizes = [call.input_tokens for call in run]
    gain, factor = sizes[-1] - sizes[0], sizes[-1] / sizes[0]
    is_one_jump = max(after - before for before, after in pairwise(sizes)) > gain * 0.8
    is_large = factor >= GROWTH_FACTOR and gain >= GROWTH_TOKENS
    has_doubled = factor >= 2 and gain >= DOUBLING_TOKENS
    return not is_one_jump and (has_doubled or (is_large and factor * gain >= GROWTH_PRODUCT))


def _growth(run: list[ModelCall]) -> Incident:
    first, last = run[0], run[-1]
    total = sum(call.input_tokens for call in run)
    is_session = first.node.span.trace_id != last.node.span.trace_id
    return Incident(
        kind="context_growth",
        cause="",
        title=f"The prompt of {last.node.label} grew from {first.input_tokens:,} to "
        f"{last.input_tokens:,} tokens over {len(run):,} "
        + ("traces of one session" if is_session else "calls"),
        detail=f"Those calls sent {total:,} input tokens in all.",
        weight=total,
        culprits=[call.node for call in reversed(run)],
        affected=[last.node.parent] if last.node.parent else [],
    )
