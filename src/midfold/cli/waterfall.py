"""Draws a tree of spans in the terminal, each with a bar that shows when it ran."""

from dataclasses import dataclass
from itertools import islice

from rich.cells import cell_len
from rich.text import Text

from midfold.cli.output import out
from midfold.text.failures import gist
from midfold.traces.analysis.pruning import Branch, by_interest, prune
from midfold.traces.analysis.subtree import Subtree
from midfold.traces.analysis.timing import critical_path
from midfold.traces.analysis.tree import Node
from midfold.traces.wording import counted, duration, escaped, moment

WHOLE_TREE_SPANS = 120  # A larger tree is pruned to at most this many.
MAX_GUIDE_DEPTH = 10
PIPED_WIDTH = 160
MIN_WIDTH = 80
DURATION_WIDTH = 7
MAX_SERVICE_WIDTH = 18
MAX_ID_WIDTH = 36


@dataclass(frozen=True)
class Grid:
    name: int
    service: int
    bar: int
    id: int
    start_ns: int
    length_ns: int


def print_waterfall(part: Subtree, every_span: bool) -> None:
    nodes = part.nodes
    is_whole = every_span or len(nodes) <= WHOLE_TREE_SPANS
    shown = nodes if is_whole else list(islice(by_interest(part), WHOLE_TREE_SPANS))
    branches = prune(part.tops, shown)
    guides = _guides(shown=[branch.node for branch in branches], top_depth=part.root.depth)
    grid = _grid(part, {node: cell_len(first) for node, (first, _) in guides.items()})
    critical = critical_path(part.tree, part.root)
    _print_heading(part)
    lines = [
        line
        for branch in branches
        for line in _lines(branch, guides[branch.node], grid, branch.node in critical)
    ]
    out.print(Text("\n").join(lines), soft_wrap=True)
    if part.root.has_clock:
        out.print("\n█ on the critical path   ▒ beside it   ✗ failed", style="dim")
    if len(shown) < len(nodes):
        advice = "--all shows them, and a span's id shows those under it"
        out.print(f"{len(nodes) - len(shown):,} spans are left out: {advice}.", style="dim")


def _print_heading(part: Subtree) -> None:
    errors, tree = counted(len(part.failed), "error"), part.tree
    length = duration(part.duration_ns) if part.root.has_clock else "no times recorded"
    start = f"  {moment(part.start_ns)}" if part.root.has_clock else ""
    facts = f"{counted(len(part.nodes), 'span')}, {errors}, {length}"
    title = f"{'Trace' if part.nodes == tree.nodes else 'In trace'} {escaped(tree.trace_id)}"
    heading = Text.assemble((title, "bold"), f"  {facts}", (start, "dim"))
    out.print(heading, soft_wrap=True)
    for origin in part.origins[:1]:
        message = escaped(gist(origin.span.status_message)[:300])
        place = f"Errors begin at {origin.label}, span {escaped(origin.span.span_id)}"
        out.print(f"{place}: {message}" if message else place, style="red", soft_wrap=True)
    if flaws := part.flaws:
        out.print(f"Flawed records: {flaws}", style="yellow", soft_wrap=True)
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
            stems[node] = stem + ("  " if is_last else "│ ") if depth < MAX_GUIDE_DEPTH else stem
        first += f"({depth}) " if depth > MAX_GUIDE_DEPTH else ""
        guides[node] = first, stems[node] + ("│ " if node in last_children else "  ")
    return guides


def _grid(part: Subtree, indents: dict[Node, int]) -> Grid:
    width = max(out.width, MIN_WIDTH) if out.is_terminal else PIPED_WIDTH
    spans = {node.span: indent for node, indent in indents.items()}
    id_width = min(max(cell_len(escaped(span.span_id)) for span in spans), MAX_ID_WIDTH)
    services = {escaped(span.service or "") for span in spans}
    service = min(max(map(cell_len, services)), MAX_SERVICE_WIDTH) if len(services) > 1 else 0
    room = width - id_width - service - DURATION_WIDTH - 8
    wanted = max(indent + cell_len(escaped(span.name)) + 2 for span, indent in spans.items())
    name = max(min(wanted, room * 2 // 3), 12)
    bar = min(max(room - name, 6), 60)
    return Grid(name, service, bar, id_width, part.start_ns, part.duration_ns)


def _lines(branch: Branch, guides: tuple[str, str], grid: Grid, is_critical: bool) -> list[Text]:
    node, span = branch.node, branch.node.span
    colour = "red" if span.is_error else "cyan" if is_critical else "blue"
    name = Text(("✗ " if span.is_error else "") + (escaped(span.name) or "(no name)"))
    name.stylize("red" if span.is_error else "")
    elapsed = "?" if span.duration_ns is None else duration(span.duration_ns)
    columns = [
        _fitted(Text.assemble((guides[0], "dim"), name), grid.name),
        _fitted(Text(escaped(span.service or ""), "magenta"), grid.service),
        Text(elapsed.rjust(DURATION_WIDTH) if node.has_clock else ""),
        Text(_bar(node, grid, "█" if is_critical else "▒") if node.has_clock else "", colour),
        Text(escaped(span.span_id), "dim"),
    ]
    lines = [Text("  ").join(column for column in columns if column)]
    message = escaped(gist(span.status_message)) if span.is_error else ""
    for text, style in ((message, "red"), ("; ".join([*node.marks, *branch.notes]), "yellow")):
        if text:
            lines.append(Text.assemble((guides[1], "dim"), (text, style)))
            lines[-1].truncate(lines[0].cell_len, overflow="ellipsis")
    return lines


def _fitted(text: Text, width: int) -> Text:
    text.truncate(width, overflow="ellipsis", pad=True)
    return text if width else Text()


def _bar(node: Node, grid: Grid, block: str) -> str:
    scale = grid.bar / max(grid.length_ns, 1)
    start = min(round((node.start_ns - grid.start_ns) * scale), grid.bar - 1)
    cells = min(round(node.duration_ns * scale), grid.bar - start)
    return (" " * start + (block * cells or "▏")).ljust(grid.bar)
