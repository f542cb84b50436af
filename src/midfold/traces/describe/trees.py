"""A trace's skeleton: as much of its tree as fits, the parts that matter first."""

from functools import cache
from itertools import islice

from midfold.text.lines import cost, most_that_fit, squeeze
from midfold.traces.analysis.lookup import load_subtree
from midfold.traces.analysis.pruning import by_interest, prune
from midfold.traces.analysis.subtree import Subtree
from midfold.traces.analysis.tree import Node
from midfold.traces.describe.lines import span_line
from midfold.traces.describe.pages import MIN_LINE_TOKENS, page
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import counted, duration, word

MAX_INDENT = 12


def skeleton(store: SpanStore, id: str, offset: int = 0, *, max_tokens: int) -> str:
    """Offset 0 is the summary. Any other lists every span in order, counting from 1."""
    part = load_subtree(store, id)
    head = _head(part)
    if not offset:
        return _summary(head, part, max_tokens)
    head.insert(1, f"Root: {span_line(part.root.span)}")
    rows = (_line(node, part) for node in islice(part.nodes, offset - 1, None))
    return page(head, rows, len(part.nodes) + 1, offset, max_tokens)


def _head(part: Subtree) -> list[str]:
    head = [
        f"{'Trace' if part.is_whole else 'Part of trace'} {word(part.tree.trace_id)}: "
        f"{counted(len(part.nodes), 'span')}, {len(part.failed):,} with an error, "
        + (f"over {duration(part.duration_ns)}." if part.root.has_clock else "and no times.")
    ]
    if flaws := part.flaws:
        head.append(f"Flawed records: {flaws}.")
    if any(node.span.kind == "tool" for node in part.nodes):
        head.append("This is an agent's run: `transcript` gives its steps in order, with results.")
    if part.slowest is not part.nodes[0]:
        head.append(f"Slowest span: {span_line(part.slowest.span)}")
    if part.origins:
        head.append(f"Error origin: {span_line(part.origins[0].span)}")
    earliest = min(part.failed, key=lambda node: (node.end_ns, -node.depth), default=None)
    if earliest and (not part.origins or earliest.end_ns < part.origins[0].start_ns):
        head.append(f"First error: {span_line(earliest.span)}")
    return head


def _summary(head: list[str], part: Subtree, max_tokens: int) -> str:
    ranked = list(islice(by_interest(part), max_tokens // MIN_LINE_TOKENS + 1))
    line_of, line_cost = cache(lambda node: _line(node, part)), cache(lambda line: cost([line]))

    def body(count: int) -> list[str]:
        return [
            line_of(branch.node) + "".join(f" [{note}]" for note in branch.notes)
            for branch in prune(part.tops, ranked[:count])
        ]

    def footer(count: int) -> list[str]:
        advice = "Repeat with id=<span_id> for those under a span, or offset=1 for all"
        left = len(part.nodes) - count
        return [f"[{left:,} spans not shown. {advice}]"] if left else []

    def size(count: int) -> int:
        return sum(map(line_cost, [*head, *body(count), *footer(count)]))

    count = max(most_that_fit(size, len(ranked), max_tokens), 1)
    lines = squeeze([*head, *body(count)], max_tokens - cost(footer(count)))
    return "\n".join([*lines, *footer(count)])


def _line(node: Node, part: Subtree) -> str:
    depth = max(node.depth - part.root.depth, 0)
    marks = [*node.marks, f"depth {depth}"] if depth > MAX_INDENT else node.marks
    return f"{'  ' * min(depth, MAX_INDENT)}- {span_line(node.span, marks)}"
