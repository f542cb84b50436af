"""A whole trace, or the part of one under a span: what every view of a tree shows."""

from collections import Counter
from functools import cached_property

from midfold.traces.analysis.errors import cascades
from midfold.traces.analysis.tree import Node, Tree, depth_first


class Subtree:
    def __init__(self, tree: Tree, span_id: str | None = None) -> None:
        self.tree = tree
        self.is_whole = span_id is None
        records = [node for node in tree.nodes if node.span.span_id == span_id]
        outermost = [n for n in records if not n.parent or n.parent.span.span_id != span_id]
        self.tops = outermost or tree.roots
        self.root = outermost[0] if outermost else tree.root
        self.nodes = depth_first(self.tops)
        self.failed = [node for node in self.nodes if node.span.is_error]
        self.slowest = max(self.nodes, key=lambda node: node.span.duration_ns or 0)
        self.start_ns = min(node.start_ns for node in self.nodes)
        end_ns = max((node.end_ns for node in self.nodes if node.has_clock), default=self.start_ns)
        self.duration_ns = end_ns - self.start_ns

    @cached_property
    def origins(self) -> list[Node]:
        """The spans in which errors began, the likeliest cause first."""
        failed = set(self.failed)
        return [cascade.origin for cascade in cascades(self.tree) if cascade.origin in failed]

    @property
    def flaws(self) -> str:
        """A count of each sort of broken record, since those that are marked may not be shown."""
        marks = Counter(mark for node in self.nodes for mark in node.marks)
        return ", ".join(f"{mark} ({spans:,})" for mark, spans in marks.most_common())
