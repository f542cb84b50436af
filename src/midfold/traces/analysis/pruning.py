"""Chooses the spans of a large trace that are worth showing, and accounts for the others."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import count

from midfold.traces.analysis.patterns import Operation
from midfold.traces.analysis.subtree import Subtree
from midfold.traces.analysis.tree import Node, depth_first
from midfold.traces.wording import counted, duration

# Siblings of one operation collapse if there are this many. The slowest stands for them.
REPEATED = 5
SMALL_RUN = 60
SMALL_TREE = 20
ERRORS_TRACED = 5
MAX_ERROR_PATH_LENGTH = 10
DEEP = 40  # Deeper spans wait, so that one long chain does not crowd out all else.


@dataclass(frozen=True)
class Branch:
    """A span that is shown, with what is left out around it."""

    node: Node
    repeats: list[Node]  # hidden siblings of the same operation, for which it stands
    hidden: list[Node]  # the spans under it for which nothing stands

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.repeats:
            total = sum(each.duration_ns for each in self.repeats)
            time = f", {duration(total)} in all" if total else ""
            notes.append(f"+{len(self.repeats):,} more like it{time}{_failed(self.repeats)}")
        if self.hidden:
            notes.append(f"+{counted(len(self.hidden), 'span')} under it{_failed(self.hidden)}")
        return notes


def by_interest(part: Subtree) -> Iterator[Node]:
    """Its spans, each after its parent: the root, the way to errors, long spans.

    Repeats of a sibling are not offered at all, unless they lead to an error or the tree is small.
    """
    tops = part.tops
    # An agent's calls share names, but no one of them stands for the others.
    small = SMALL_RUN if any(node.span.kind == "tool" for node in part.nodes) else SMALL_TREE
    repeated = REPEATED if len(part.nodes) > small else small
    leads = {part.tree.root: -1}
    for rank, origin in enumerate(part.origins[:ERRORS_TRACED]):
        for node in [origin, *origin.ancestors()]:
            if node.depth < tops[0].depth + MAX_ERROR_PATH_LENGTH:
                leads.setdefault(node, rank)
    queue: list[tuple[int, int, int, Node]] = []
    arrival = count()

    def offer(siblings: list[Node]) -> None:
        for group in _by_operation(siblings).values():
            slowest = max(group, key=lambda node: node.duration_ns)
            for node in group:
                if len(group) < repeated or node is slowest or node in leads:
                    is_deep = node.depth > tops[0].depth + DEEP
                    rank = leads.get(node, ERRORS_TRACED + is_deep)
                    heapq.heappush(queue, (rank, -node.duration_ns, next(arrival), node))

    offer(tops)
    while queue:
        node = heapq.heappop(queue)[-1]
        yield node
        offer(node.children)


def prune(tops: list[Node], shown: Collection[Node]) -> list[Branch]:
    """The shown spans, depth first. The parent of each must be shown too."""
    shown = set(shown)
    repeats, _ = _account_for(tops, shown)
    branches = []
    stack = [top for top in reversed(tops) if top in shown]
    while stack:
        node = stack.pop()
        among_children, hidden = _account_for(node.children, shown)
        repeats |= among_children
        branches.append(Branch(node, repeats.get(node, []), depth_first(hidden)))
        stack += [child for child in reversed(node.children) if child in shown]
    return branches


def _account_for(
    siblings: list[Node], shown: set[Node]
) -> tuple[dict[Node, list[Node]], list[Node]]:
    """The hidden ones: by the shown sibling that stands for them, and those with none."""
    repeats, unlike = {}, []
    for group in _by_operation(siblings).values():
        hidden = [node for node in group if node not in shown]
        if len(hidden) == len(group):
            unlike += hidden
        else:
            repeats[next(node for node in reversed(group) if node in shown)] = hidden
    return repeats, unlike


def _by_operation(nodes: list[Node]) -> dict[Operation, list[Node]]:
    groups = defaultdict(list)
    for node in nodes:
        groups[node.operation].append(node)
    return groups


def _failed(nodes: list[Node]) -> str:
    failures = sum(node.span.is_error for node in nodes)
    return f", {failures:,} failed" if failures else ""
