"""A trace's skeleton: as much of its tree as fits, the parts that matter first."""

from bisect import bisect_right
from functools import cache
from itertools import islice

from midfold.traces.analysis.errors import cascades
from midfold.traces.analysis.lookup import load_tree, resolve
from midfold.traces.analysis.pruning import Branch, by_interest, flaws, prune
from midfold.traces.analysis.tree import Node, Tree, depth_first
from midfold.traces.describe.lines import span_line
from midfold.traces.describe.lists import SHORTEST_LINE_TOKENS
from midfold.traces.describe.pages import cost, page, squeeze
from midfold.traces.store.base import SpanStore
from midfold.traces.wording import counted, duration, word

DEEPEST_INDENT = 12


def skeleton(store: SpanStore, id: str, offset: int = 0, *, max_tokens: int) -> str:
    """Offset 0 is the summary. Any other lists every span in order, counting from 1."""
    target = resolve(store, id)
    tree = load_tree(store, target.trace_id)
    tops = tree.tops(target.span_id)
    nodes = depth_first(tops)
    root = tops[0] if target.span_id else tree.root
    head = _head(tree, nodes, is_whole=target.span_id is None)
    if not offset:
        return _summary(head, tree, tops, root, max_tokens)
    head.insert(1, f"Root: {span_line(root.span)}")
    rows = (_line(node, root.depth) for node in islice(nodes, offset - 1, None))
    return page(head, rows, len(nodes) + 1, offset, max_tokens)


def _head(tree: Tree, nodes: list[Node], is_whole: bool) -> list[str]:
    failed = [node for node in nodes if node.span.is_error]
    elapsed = max(node.end_ns for node in nodes) - min(node.start_ns for node in nodes)
    head = [
        f"{'Trace' if is_whole else 'Part of trace'} {word(tree.trace_id)}: "
        f"{counted(len(nodes), 'span')}, {len(failed):,} with an error, over {duration(elapsed)}."
    ]
    if broken := flaws(nodes):
        head.append(f"Flawed records: {broken}.")
    slowest = max(nodes, key=lambda node: node.span.duration_ns or 0)
    if slowest is not nodes[0]:
        head.append(f"Slowest span: {span_line(slowest.span)}")
    if failed:
        inside = set(failed)
        origins = (cascade.origin for cascade in cascades(tree) if cascade.origin in inside)
        origin = next(origins, None)
        earliest = min(failed, key=lambda node: (node.end_ns, -node.depth))
        if origin:
            head.append(f"Error origin: {span_line(origin.span)}")
        if origin is None or earliest.end_ns < origin.start_ns:
            head.append(f"First error: {span_line(earliest.span)}")
    return head


def _summary(head: list[str], tree: Tree, tops: list[Node], root: Node, max_tokens: int) -> str:
    total = len(depth_first(tops))
    ranked = list(islice(by_interest(tree, tops), max_tokens // SHORTEST_LINE_TOKENS + 1))
    line_cost = cache(lambda line: cost([line]))

    def body(count: int) -> list[str]:
        return [_branch_line(branch, root.depth) for branch in prune(tops, ranked[:count])]

    def footer(count: int) -> list[str]:
        advice = "Repeat with id=<span_id> for those under a span, or offset=1 for all"
        return [f"[{total - count:,} spans not shown. {advice}]"] if count < total else []

    def size(count: int) -> int:
        return sum(map(line_cost, [*head, *body(count), *footer(count)]))

    count = len(ranked)
    if size(count) > max_tokens:
        count = max(bisect_right(range(1, count), max_tokens, key=size), 1)
    lines = squeeze([*head, *body(count)], max_tokens - cost(footer(count)))
    return "\n".join([*lines, *footer(count)])


def _line(node: Node, top_depth: int) -> str:
    depth = max(node.depth - top_depth, 0)
    marks = [*node.marks, f"depth {depth}"] if depth > DEEPEST_INDENT else node.marks
    return f"{'  ' * min(depth, DEEPEST_INDENT)}- {span_line(node.span, marks)}"


def _branch_line(branch: Branch, top_depth: int) -> str:
    return " ".join([_line(branch.node, top_depth), *(f"[{note}]" for note in branch.notes)])
