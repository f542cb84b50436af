"""Two ways in which an agent wastes its model: going round in circles, and a swelling prompt."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from itertools import pairwise
from operator import attrgetter

from midfold.traces.analysis.finding import Incident
from midfold.traces.analysis.tree import Node, Tree
from midfold.traces.analysis.usage import Call
from midfold.traces.wording import duration

LOOP_REPEATS = 4
# Needed where the evidence is weaker: no recorded input, or other work between the repeats.
LONG_LOOP_REPEATS = 8
LONGEST_CYCLE = 5

GROWTH_CALLS = 5
LONG_GROWTH_CALLS = 8
GROWTH_FACTOR = 3
GROWTH_TOKENS = 4_000
# The factor times the tokens gained: threefold by 13,000 tokens, or tenfold by 4,000.
GROWTH_PRODUCT = 40_000

_TOOL_NAME = re.compile(r"(execute_|call_|run_)?tool(_call)?[ .:/]", re.IGNORECASE)
# A trace can hold several conversations, and nothing in it says which call belongs to which.
_CONVERSATION_KEYS: tuple[Callable[[Call], Hashable], ...] = (
    lambda call: None,
    lambda call: (call.node.operation, call.model),
    lambda call: call.node.parent,
    lambda call: call.node.parent and call.node.parent.parent,
)


@lru_cache(maxsize=65_536)
def role_of(kind: str, name: str, model: str | None) -> str:
    """A span's kind, with a guess at tools and LLM calls that follow no known convention."""
    if kind in ("internal", "client"):
        return "tool" if _TOOL_NAME.match(name) else "llm" if model else kind
    return kind


def agent_loops(tree: Tree) -> Iterator[Incident]:
    """The same step with the same input, again and again. Tools are the clearest sign."""
    if len(tree.nodes) < LOOP_REPEATS:
        return
    steps = defaultdict(list)
    for node in tree.nodes:
        steps[role_of(node.span.kind, node.span.name, node.span.model)].append(node)
    for role in ("tool", "agent", "llm"):
        if len(steps[role]) < LOOP_REPEATS or (role == "llm" and steps["tool"]):
            continue
        loops = [run for run in _recurrences(steps[role]) if _is_loop(run, role, steps["llm"])]
        if loops:
            yield from map(_loop, _merge_cycles(loops))
            return


def _step_key(node: Node) -> Hashable:
    # A long prompt may be recorded only as far as its unchanging start; its size still differs.
    return node.span.name, node.span.input_hash, node.span.input_tokens


def _recurrences(steps: list[Node]) -> Iterator[list[Node]]:
    """Runs of one step that keeps coming back, with few new steps in between."""
    steps = sorted(steps, key=attrgetter("start_ns"))
    keys = [_step_key(step) for step in steps]
    totals = Counter(keys)
    runs: list[list[int]] = []
    latest: dict[Hashable, list[int]] = {}
    for position, key in enumerate(keys):
        run = latest.get(key)
        if not run or position - run[-1] > LONGEST_CYCLE:
            latest[key] = [position]
            runs.append(latest[key])
        elif steps[position].follows(steps[run[-1]]):
            run.append(position)
    for run in runs:
        novelties = sum(totals[key] == 1 for key in keys[run[0] : run[-1]])
        if len(run) >= (LOOP_REPEATS if novelties < len(run) - 1 else LONG_LOOP_REPEATS):
            yield [steps[position] for position in run]


def _is_loop(run: list[Node], role: str, llm_calls: list[Node]) -> bool:
    decisions = sum(run[0].start_ns < call.start_ns < run[-1].start_ns for call in llm_calls)
    is_models_choice = role != "llm" and decisions * 2 >= len(run)
    if run[0].span.input_hash is None:
        return role == "tool" and is_models_choice and len(run) >= LONG_LOOP_REPEATS
    if is_models_choice:
        return True
    is_retry = sum(node.span.is_error for node in run) * 2 > len(run)
    return not is_retry and len(run) >= (LONG_LOOP_REPEATS if role == "llm" else LOOP_REPEATS)


def _merge_cycles(loops: list[list[Node]]) -> list[list[Node]]:
    """Steps that take turns are one loop."""
    merged = loops[:1]
    for run in loops[1:]:
        if run[0].start_ns < merged[-1][-1].start_ns:
            merged[-1] = merged[-1] + run
        else:
            merged.append(run)
    return merged


def _loop(nodes: list[Node]) -> Incident:
    first = nodes[0]
    repeats = sum(_step_key(node) == _step_key(first) for node in nodes)
    partners = dict.fromkeys(node.label for node in nodes[repeats:])
    sameness = "(inputs not recorded)" if first.span.input_hash is None else "with the same input"
    elapsed = max(node.end_ns for node in nodes) - first.start_ns
    return Incident(
        kind="agent_loop",
        cause="",
        title=f"An agent called {first.label} {repeats:,} times {sameness}",
        detail=f"The loop took {duration(elapsed)}"
        + (f", taking turns with {' and '.join(list(partners)[:2])}." if partners else "."),
        weight=elapsed,
        culprits=nodes,
        affected=[first.parent] if first.parent else [],
    )


def context_growth(calls: list[Call]) -> Iterator[Incident]:
    """Prompts that grow from call to call, far beyond what a few more turns would add."""
    if len(calls) < GROWTH_CALLS:
        return
    calls = [call for call in calls if call.input_tokens and call.node.span.kind != "embedding"]
    for key in _CONVERSATION_KEYS:
        conversations = defaultdict(list)
        for call in calls:
            conversations[key(call)].append(call)
        runs = [run for each in conversations.values() for run in _rises(each) if _is_runaway(run)]
        if runs:
            yield from map(_growth, runs)
            return


def _rises(calls: list[Call]) -> Iterator[list[Call]]:
    """Runs in which no prompt is much smaller than the last, too long to be there by chance."""
    runs = [calls[:1]]
    for before, call in pairwise(calls):
        if call.input_tokens < before.input_tokens * 0.9 or not call.node.follows(before.node):
            runs.append([])
        runs[-1].append(call)
    shortest = max(GROWTH_CALLS, min(LONG_GROWTH_CALLS, len(calls) // 2))
    return (run for run in runs if len(run) >= shortest)


def _is_runaway(run: list[Call]) -> bool:
    sizes = [call.input_tokens for call in run]
    gain, factor = sizes[-1] - sizes[0], sizes[-1] / sizes[0]
    is_one_jump = max(after - before for before, after in pairwise(sizes)) > gain * 0.8
    is_large = factor >= GROWTH_FACTOR and gain >= GROWTH_TOKENS
    return is_large and factor * gain >= GROWTH_PRODUCT and not is_one_jump


def _growth(run: list[Call]) -> Incident:
    first, last = run[0], run[-1]
    total = sum(call.input_tokens for call in run)
    return Incident(
        kind="context_growth",
        cause="",
        title=f"The prompt of {last.node.label} grew from {first.input_tokens:,} to "
        f"{last.input_tokens:,} tokens over {len(run):,} calls",
        detail=f"Those calls sent {total:,} input tokens in all.",
        weight=total,
        culprits=[call.node for call in reversed(run)],
        affected=[last.node.parent] if last.node.parent else [],
    )
