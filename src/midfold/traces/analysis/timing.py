"""Where a trace's time went: self time and the critical path."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import repeat
from operator import attrgetter, itemgetter

from midfold.traces.analysis.patterns import Operation
from midfold.traces.analysis.tree import CLOCK_TOLERANCE_NS, Node, Tree

# The share of a span that may overlap the next one while they still count as one after the other.
OVERLAP_TOLERANCE = 0.05
# Work outlives the root if it ends later by this share of the root's time.
MIN_OVERRUN = 0.25


@dataclass(frozen=True)
class TimeSpent:
    operation: Operation
    calls: int
    self_ns: int
    critical_ns: int
    largest_id: str  # the span with the most time on the critical path, or else self time


def time_by_operation(forest: Iterable[Tree]) -> list[TimeSpent]:
    """What holds traces up the most comes first."""
    critical: dict[Node, int] = {}
    members: dict[Operation, list[Node]] = defaultdict(list)
    for tree in forest:
        critical |= whole_path(tree)
        for node in tree.nodes:
            members[_with_callee(node)].append(node)
    rows = []
    for operation, nodes in members.items():
        own = list(map(self_time, nodes))
        awaited = list(map(critical.get, nodes, repeat(0)))
        ranked = awaited if any(awaited) else own
        largest = nodes[ranked.index(max(ranked))].span.span_id
        rows.append(TimeSpent(operation, len(nodes), sum(own), sum(awaited), largest))
    return sorted(rows, key=lambda row: (-row.critical_ns, -row.self_ns, row.operation))


def _with_callee(node: Node) -> Operation:
    if callee := node.callee:
        return node.operation._replace(name=f"{node.operation.name} to {callee.operation.service}")
    return node.operation


def self_time(node: Node) -> int:
    """The part of a span during which none of its children ran, nor the call that it wraps."""
    if not node.children:
        call = node.wrapped
        overlap = min(node.end_ns, call.end_ns) - call.start_ns if call else 0
        return node.end_ns - node.start_ns - overlap
    idle, cursor = 0, node.start_ns
    for start, end, _ in _children_until(node, node.end_ns):
        if start > cursor:
            idle += start - cursor
        if end > cursor:
            cursor = end
    return idle + node.end_ns - cursor


def whole_path(tree: Tree) -> dict[Node, int]:
    """The root's critical path, and that of the last work to end, if it outlives the root."""
    root, path = tree.root, critical_path(tree)
    last = max(tree.nodes, key=attrgetter("end_ns"))
    if last.end_ns - root.end_ns > max(root.duration_ns * MIN_OVERRUN, CLOCK_TOLERANCE_NS):
        for node in (last, *last.ancestors()):
            if node is not root and _is_detached(node):
                path |= critical_path(tree, node)
    return path


def _is_detached(node: Node) -> bool:
    """Nothing waited for it. A callee that would fit in its call only has a clock that is ahead."""
    parent = node.parent
    if parent is None:
        return True
    is_call = node.span.service != parent.span.service and node.span.kind != "consumer"
    return node.end_ns > parent.end_ns and not (is_call and node.duration_ns <= parent.duration_ns)


def critical_path(tree: Tree, under: Node | None = None) -> dict[Node, int]:
    """The spans that the trace waited for, each with the nanoseconds that it alone accounts for.

    Walks back from each span's end, always through the child that finished last. The parts add up
    to the duration of the root, or of the span given as `under`.
    """
    root = under or tree.root
    path = {}
    stack = [(root, root.end_ns - root.start_ns)]
    while stack:
        node, length = stack.pop()
        if node.children:
            cursor = node.start_ns + length
            children = sorted(_children_until(node, cursor), key=itemgetter(1), reverse=True)
            for start, end, child in children:
                if end - cursor <= (end - start) * OVERLAP_TOLERANCE and not child.wrapped:
                    awaited = (end if end < cursor else cursor) - start
                    stack.append((child, awaited))
                    length -= awaited
                    cursor = start
        path[node] = length
    return path


def _children_until(node: Node, until_ns: int) -> list[tuple[int, int, Node]]:
    """When each child ran within its parent, by start. One that starts too early is moved."""
    intervals = []
    for child in node.children:
        start, end = child.start_ns, child.end_ns
        if start < node.start_ns:
            start, end = node.start_ns, end + node.start_ns - start
        if end > until_ns:
            end = until_ns
        if start < end:
            intervals.append((start, end, child))
    return intervals
