"""Arranges a trace's spans as a tree, however broken their parents and clocks are.

Nothing here recurses, since a chain of spans can be deeper than Python's stack.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

from midfold.traces.analysis.patterns import Operation, is_generic, operation_of
from midfold.traces.span import Outline, has_clock

CALLER_KINDS = ("client", "producer")
CALLEE_KINDS = ("server", "consumer")
# Some formats round times to the millisecond.
CLOCK_TOLERANCE_NS = 1_000_000


class Node:
    """A span in its place. One that never ended lasts until the last span under it ends."""

    __slots__ = (
        *("children", "depth", "end_ns", "flaw", "operation", "parent", "span", "start_ns"),
        "wrapped",
    )

    def __init__(self, span: Outline) -> None:
        self.span = span
        self.operation = operation_of(span.service, span.name)
        self.parent: Node | None = None
        self.children: list[Node] = []  # by start
        self.depth = 0
        self.start_ns = span.start_ns
        self.end_ns = span.start_ns + max(span.duration_ns or 0, 0)
        self.flaw: str | None = None  # why it is a root, though it names a parent
        self.wrapped: Node | None = None  # the sibling that it merely waits for

    @property
    def duration_ns(self) -> int:
        return self.end_ns - self.start_ns

    @property
    def has_clock(self) -> bool:
        return self.span.duration_ns is not None or has_clock(self.start_ns)

    @property
    def label(self) -> str:
        """Its name and service, for a sentence."""
        own = str(Operation(self.operation.service, self.span.name))
        return f"{own} (a call to {callee.operation})" if (callee := self.callee) else own

    @property
    def callee(self) -> "Node | None":
        """The other service's span, under one whose name says as little as `HTTP GET`."""
        if len(self.children) != 1 or self.children[0].span.service == self.span.service:
            return None
        return self.children[0] if is_generic(self.span.name) else None

    @property
    def marks(self) -> list[str]:
        """What is wrong with the record, as opposed to the work that it describes."""
        marks = [self.flaw] if self.flaw else []
        if self.span.duration_ns is None and self.has_clock:
            marks.append("no end time")
        is_early = self.parent and self.start_ns < self.parent.start_ns - CLOCK_TOLERANCE_NS
        if is_early or (self.span.duration_ns or 0) < 0:
            marks.append("clock skew")
        return marks

    def follows(self, other: "Node") -> bool:
        """It came after the other, and not beside it. Clocks are rough, so some overlap passes."""
        return self.start_ns * 2 >= other.start_ns + other.end_ns

    def ancestors(self) -> Iterator["Node"]:
        """Nearest first."""
        node = self.parent
        while node:
            yield node
            node = node.parent


@dataclass(frozen=True)
class Tree:
    trace_id: str
    roots: list[Node]  # true roots first, then spans that lost their parent
    nodes: list[Node]  # depth first
    root: Node  # the longest true root, or else the longest span that has no parent here


def build_tree(spans: Iterable[Outline]) -> Tree:
    """The tree of one trace. It holds each span once, and does not depend on their order."""
    nodes = [Node(span) for span in sorted(spans, key=attrgetter("start_ns", "span_id"))]
    by_id = {node.span.span_id: node for node in nodes}
    if len(by_id) == len(nodes):
        for node in nodes:
            node.parent = by_id.get(node.span.parent_id or "")
    else:
        nodes.sort(key=_total_order)
        _link_shared_ids(nodes)
    roots: list[Node] = []
    for node in nodes:
        (node.parent.children if node.parent else roots).append(node)
    for root in roots:
        root.flaw = "parent missing" if root.span.parent_id else None
    roots.sort(key=lambda root: root.flaw is not None)
    ordered = depth_first(roots)
    if len(ordered) < len(nodes):
        roots += _cut_cycles(nodes, reached=set(ordered))
        ordered = depth_first(roots)
    _measure(ordered)
    root = max(roots, key=lambda root: (root.flaw is None, root.duration_ns))
    return Tree(root.span.trace_id, roots, ordered, root)


def depth_first(roots: list[Node]) -> list[Node]:
    ordered = []
    stack = roots[::-1]
    while stack:
        node = stack.pop()
        ordered.append(node)
        if node.children:
            stack += node.children[::-1]
    return ordered


def _total_order(node: Node) -> tuple[int, str, str]:
    return node.start_ns, node.span.span_id, repr(node.span._replace(input_hash=None))


def _link_shared_ids(nodes: list[Node]) -> None:
    """Zipkin gives both halves of a call one id: the callee goes under the caller.

    A child of that id goes under the callee, and under the one in its own service if there are
    several, as when a proxy reports too.
    """
    callers: dict[str, list[Node]] = {}
    callees: dict[tuple[str, str | None], list[Node]] = {}
    records: dict[str, list[Node]] = {}
    for node in nodes:
        span = node.span
        records.setdefault(span.span_id, []).append(node)
        if span.kind in CALLER_KINDS:
            callers.setdefault(span.span_id, []).append(node)
        elif span.kind in CALLEE_KINDS:
            for service in {span.service, None}:
                callees.setdefault((span.span_id, service), []).append(node)
    for node in nodes:
        span, parent_id = node.span, node.span.parent_id or ""
        candidates = (
            (span.kind not in CALLER_KINDS and callers.get(span.span_id))
            or callees.get((parent_id, span.service))
            or callees.get((parent_id, None))
            or records.get(parent_id)
        )
        node.parent = _running_at(candidates, node.start_ns) if candidates else None


def _running_at(records: list[Node], time_ns: int) -> Node:
    return records[max(bisect_right(records, time_ns, key=attrgetter("start_ns")) - 1, 0)]


def _cut_cycles(nodes: list[Node], reached: set[Node]) -> list[Node]:
    """Make the earliest span of each cycle of parents a root."""
    roots = []
    for node in nodes:
        trail: dict[Node, int] = {}
        while node not in reached and node not in trail and node.parent:
            trail[node] = len(trail)
            node = node.parent
        if node in trail:
            root = min(list(trail)[trail[node] :], key=_total_order)
            assert root.parent
            root.parent.children.remove(root)
            root.parent, root.flaw = None, "parent cycle"
            roots.append(root)
        reached.update(trail)
    return roots


def _measure(ordered: list[Node]) -> None:
    unfinished = []
    for node in ordered:
        if node.parent:
            node.depth = node.parent.depth + 1
        if len(node.children) > 1:
            for child, following in pairwise(node.children):
                if following.children and not child.children and _wraps(child, following):
                    child.wrapped = following
        if node.span.duration_ns is None and node.has_clock:
            unfinished.append(node)
    for node in reversed(unfinished):
        node.end_ns = max([node.end_ns, *(child.end_ns for child in node.children)])


def _wraps(node: Node, call: Node) -> bool:
    """Middleware is often recorded beside the call that it makes, and ends when that does."""
    return (
        node.span.kind == "internal"
        and node.span.service == call.span.service
        and node.operation != call.operation
        and abs(node.end_ns - call.end_ns) * 10 < node.duration_ns <= 2 * call.duration_ns
    )
