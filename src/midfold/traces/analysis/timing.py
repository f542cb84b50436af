"""Where a trace's time went: self time and the critical path."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import repeat
from operator import itemgetter

from midfold.traces.analysis.patterns import Operation
from midfold.traces.analysis.tree import Node, Tree

# The share of a span that may overlap the next one while they still count as one after the other.
OVERLAP_TOLERANCE = 0.05


@dataclass(frozen=True)
class TimeSpent:
    operation: Operation
    calls: int
    self_ns: int
    critical_ns: int
    largest_id: str  # the span with the most self time


def time_by_operation(forest: Iterable[Tree]) -> list[TimeSpent]:
    """What holds traces up the most comes first."""
    critical: dict[Node, int] = {}
    members: dict[Operation, list[Node]] = defaultdict(list)
    for tree in forest:
        critical |= critical_path(tree)
        for node in tree.nodes:
            members[node.operation].append(node)
    rows = []
    for operation, nodes in members.items():
        own = [self_time(node) if node.children else node.end_ns - node.start_ns for node in nodes]
        awaited = sum(map(critical.get, nodes, repeat(0)))
        largest = nodes[own.index(max(own))].span.span_id
        rows.append(TimeSpent(operation, len(nodes), sum(own), awaited, largest))
    return sorted(rows, key=lambda row: (-row.critical_ns, -row.self_ns, row.operation))


def self_time(node: Node) -> int:
    """The part of a span during which none of its children ran."""
    idle, cursor = 0, node.start_ns
    for start, end, _ in _children_until(node, node.end_ns):
        if start > cursor:
            idle += start - cursor
        if end > cursor:
            cursor = end
    return idle + node.end_ns - cursor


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
                if end - cursor <= (end - start) * OVERLAP_TOLERANCE:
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
