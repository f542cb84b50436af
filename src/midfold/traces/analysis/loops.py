"""Agents that go round in circles."""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from operator import attrgetter

from midfold.traces.analysis.finding import Incident
from midfold.traces.analysis.tree import Node, Tree
from midfold.traces.wording import duration

LOOP_REPEATS = 4
# Needed where the evidence is weaker: no recorded input, or other work between the repeats.
LONG_LOOP_REPEATS = 8
MAX_CYCLE_LENGTH = 5

_TOOL_NAME = re.compile(r"(execute_|call_|run_)?tool(_call)?[ .:/]", re.IGNORECASE)


def role_of(node: Node) -> str:
    """A span's kind, with a guess at tools and LLM calls that follow no known convention."""
    span = node.span
    if span.kind in ("internal", "client"):
        return "tool" if _TOOL_NAME.match(span.name) else "llm" if span.model else span.kind
    return span.kind


def agent_loops(tree: Tree) -> Iterator[Incident]:
    """The same step with the same input, again and again. Tools are the clearest sign."""
    if len(tree.nodes) < LOOP_REPEATS:
        return
    steps = defaultdict(list)
    for node in tree.nodes:
        steps[role_of(node)].append(node)
    for role in ("tool", "agent", "llm"):
        if len(steps[role]) < LOOP_REPEATS or (role == "llm" and steps["tool"]):
            continue
        llm_starts = sorted(call.start_ns for call in steps["llm"])
        loops = [run for run in _recurrences(steps[role]) if _is_loop(run, role, llm_starts)]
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
        if not run or position - run[-1] > MAX_CYCLE_LENGTH:
            latest[key] = [position]
            runs.append(latest[key])
        elif steps[position].follows(steps[run[-1]]):
            run.append(position)
    for run in runs:
        novelties = sum(totals[key] == 1 for key in keys[run[0] : run[-1]])
        if len(run) >= (LOOP_REPEATS if novelties < len(run) - 1 else LONG_LOOP_REPEATS):
            yield [steps[position] for position in run]


def _is_loop(run: list[Node], role: str, llm_starts: list[int]) -> bool:
    decisions = bisect(llm_starts, run[-1].start_ns) - bisect(llm_starts, run[0].start_ns)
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
            merged[-1] += run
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
        detail=(
            f"The loop took {duration(elapsed)}"
            if first.has_clock
            else "The loop has no recorded times"
        )
        + (f", taking turns with {' and '.join(list(partners)[:2])}." if partners else "."),
        weight=elapsed,
        culprits=nodes,
        affected=[first.parent] if first.parent else [],
    )
