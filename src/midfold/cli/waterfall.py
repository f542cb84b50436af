"""Draws a tree of spans in the terminal, each with a bar that shows when it ran."""

from dataclasses import dataclass
from itertools import islice

from rich.cells import cell_len
from rich.text import Text

from midfold.cli.output import out
from midfold.traces.analysis.errors import cascades
from midfold.traces.analysis.patterns import gist
from midfold.traces.analysis.pruning import Branch, by_interest, flaws, prune
from midfold.traces.analysis.timing import critical_path
from midfold.traces.analysis.tree import Node, Tree, depth_first
from midfold.traces.wording import counted, duration, moment, one_line

WHOLE_TREE_SPANS = 120  # A larger tree is pruned to at most this many.
DEEPEST_GUIDE = 10
PIPED_WIDTH = 160
NARROWEST = 80
DURATION_WIDTH = 7
LONGEST_SERVICE = 18
LONGEST_ID = 36


@dataclass(frozen=True)
class Layout:
    name: int
    service: int
    bar: int
    id: int
    start_ns: int
    length_ns: int


def print_waterfall(tree: Tree, tops: list[Node], every_span: bool) -> None:
    nodes = depth_first(tops)
    is_whole = every_span or len(nodes) <= WHOLE_TREE_SPANS
    shown = nodes if is_whole else list(islice(by_interest(tree, tops), WHOLE_TREE_SPANS))
    branches = prune(tops, shown)
    guides = _guides(shown=[branch.node for branch in branches], top_depth=tops[0].depth)
    layout = _layout(nodes, {node: cell_len(first) for node, (first, _) in guides.items()})
    critical = critical_path(tree, None if tops is tree.roots else tops[0])
    _print_heading(tree, nodes, layout)
    lines = [
        line
        for branch in branches
        for line in _lines(branch, guides[branch.node], layout, branch.node in critical)
    ]
    out.print(Text("\n").join(lines), soft_wrap=True)
    out.print("\n█ on the critical path   ▒ beside it   ✗ failed", style="dim")
    if len(shown) < len(nodes):
        advice = "--all shows them, and a span's id shows those under it"
        out.print(f"{len(nodes) - len(shown):,} spans are left out: {advice}.", style="dim")


def _print_heading(tree: Tree, nodes: list[Node], layout: Layout) -> None:
    errors = counted(sum(node.span.is_error for node in nodes), "error")
    facts = f"{counted(len(nodes), 'span')}, {errors}, {duration(layout.length_ns)}"
    title = f"{'Trace' if len(nodes) == len(tree.nodes) else 'In trace'} {one_line(tree.trace_id)}"
    heading = Text.assemble((title, "bold"), f"  {facts}", (f"  {moment(layout.start_ns)}", "dim"))
    out.print(heading, soft_wrap=True)
    inside = set(nodes)
    for origin in islice((c.origin for c in cascades(tree) if c.origin in inside), 1):
        message = one_line(gist(origin.span.status_message)[:300])
        place = f"Errors begin at {origin.label}, span {one_line(origin.span.span_id)}"
        out.print(f"{place}: {message}" if message else place, style="red", soft_wrap=True)
    if broken := flaws(nodes):
        out.print(f"Flawed records: {broken}", style="yellow", soft_wrap=True)
    out.print()


def _guides(shown: list[Node], top_depth: int) -> dict[Node, tuple[str, str]]:
    """For each span, the lines before its name and those before any text below it."""
    last_children = {node.parent: node for node in shown}
    guides: dict[Node, tuple[str, str]] = {}
    stems: dict[Node, str] = {}
    for node in shown:
        depth = node.depth - top_depth
        if node.parent not in stems:
            first = stems[node] = ""
        else:
            stem, is_last = stems[node.parent], last_children[node.parent] is node
            first = stem + ("└ " if is_last else "├ ")
            stems[node] = stem + ("  " if is_last else "│ ") if depth < DEEPEST_GUIDE else stem
        first += f"({depth}) " if depth > DEEPEST_GUIDE else ""
        guides[node] = first, stems[node] + ("│ " if node in last_children else "  ")
    return guides


def _layout(nodes: list[Node], indents: dict[Node, int]) -> Layout:
    width = max(out.width, NARROWEST) if out.is_terminal else PIPED_WIDTH
    spans = {node.span: indent for node, indent in indents.items()}
    id_width = min(max(cell_len(one_line(span.span_id)) for span in spans), LONGEST_ID)
    services = {one_line(span.service or "") for span in spans}
    service = min(max(map(cell_len, services)), LONGEST_SERVICE) if len(services) > 1 else 0
    room = width - id_width - service - DURATION_WIDTH - 8
    wanted = max(indent + cell_len(one_line(span.name)) + 2 for span, indent in spans.items())
    name = max(min(wanted, room * 2 // 3), 12)
    start = min(node.start_ns for node in nodes)
    length = max(node.end_ns for node in nodes) - start
    return Layout(name, service, min(max(room - name, 6), 60), id_width, start, length)


def _lines(
    branch: Branch, guides: tuple[str, str], layout: Layout, is_critical: bool
) -> list[Text]:
    node, span = branch.node, branch.node.span
    colour = "red" if span.is_error else "cyan" if is_critical else "blue"
    name = Text(("✗ " if span.is_error else "") + (one_line(span.name) or "(no name)"))
    name.stylize("red" if span.is_error else "")
    elapsed = "?" if span.duration_ns is None else duration(span.duration_ns)
    columns = [
        _fitted(Text.assemble((guides[0], "dim"), name), layout.name),
        _fitted(Text(one_line(span.service or ""), "magenta"), layout.service),
        Text(elapsed.rjust(DURATION_WIDTH)),
        Text(_bar(node, layout, "█" if is_critical else "▒"), colour),
        Text(one_line(span.span_id), "dim"),
    ]
    lines = [Text("  ").join(column for column in columns if column)]
    message = one_line(gist(span.status_message)) if span.is_error else ""
    for text, style in ((message, "red"), ("; ".join([*node.marks, *branch.notes]), "yellow")):
        if text:
            lines.append(Text.assemble((guides[1], "dim"), (text, style)))
            lines[-1].truncate(lines[0].cell_len, overflow="ellipsis")
    return lines


def _fitted(text: Text, width: int) -> Text:
    text.truncate(width, overflow="ellipsis", pad=True)
    return text if width else Text()


def _bar(node: Node, layout: Layout, block: str) -> str:
    scale = layout.bar / max(layout.length_ns, 1)
    start = min(round((node.start_ns - layout.start_ns) * scale), layout.bar - 1)
    cells = min(round(node.duration_ns * scale), layout.bar - start)
    return (" " * start + (block * cells or "▏")).ljust(layout.bar)
