"""`midfold show`: a trace as a tree with duration bars, or one span in full."""

import json
from typing import Annotated, Any

import typer
from rich.text import Text

from midfold.cli.main import new_app
from midfold.cli.output import out, printable
from midfold.cli.waterfall import print_waterfall
from midfold.traces.analysis.contents import Entry, contents, records_of
from midfold.traces.analysis.lookup import load_tree, resolve
from midfold.traces.analysis.timing import self_time
from midfold.traces.analysis.tree import Node
from midfold.traces.span import Span
from midfold.traces.store import open_spans
from midfold.traces.wording import duration, moment, one_line

HEADINGS = {"attribute": "attributes", "event": "events"}
WIDEST_KEY = 40

app = new_app()


@app.command()
def show(
    id: Annotated[
        str,
        typer.Argument(
            metavar="ID", help="A trace id, a span id, the start of one, or TRACE/SPAN."
        ),
    ],
    every_span: Annotated[
        bool, typer.Option("--all", help="Show every span, however large the trace.")
    ] = False,
) -> None:
    """Show a trace as a tree with duration bars, or one span in full."""
    with open_spans() as store:
        target = resolve(store, id)
        tree = load_tree(store, target.trace_id)
        records = records_of(store, tree, target.span_id) if target.span_id else []
    for node, span in records:
        print_span(node, span)
    tops = tree.tops(target.span_id)
    if target.span_id is None or any(top.children for top in tops):
        print_waterfall(tree, tops, every_span)


def print_span(node: Node, span: Span) -> None:
    out.print(Text(one_line(span.name) or "(no name)", "bold"), soft_wrap=True)
    for label, value in _facts(node).items():
        if value:
            text = one_line(str(value)), "red" if label == "error" else ""
            out.print(Text.assemble((f"  {label:<10}", "dim"), text), soft_wrap=True)
    groups: dict[str, list[Entry]] = {}
    for entry in contents(span):
        groups.setdefault(entry.group, []).append(entry)
    for group, entries in groups.items():
        out.print(f"\n{HEADINGS.get(group, group)}", style="bold")
        key_width = min(max(len(entry.key) for entry in entries), WIDEST_KEY)
        for entry in entries:
            _print_entry(entry, key_width)
    out.print()


def _facts(node: Node) -> dict[str, Any]:
    span, parent = node.span, node.parent
    own = f", of which {duration(self_time(node))} its own" if node.children else ""
    has_tokens = span.input_tokens or span.output_tokens
    return {
        "span": span.span_id,
        "trace": span.trace_id,
        "parent": f"{parent.span.span_id} ({parent.span.name})" if parent else span.parent_id,
        "service": span.service,
        "kind": span.kind,
        "start": moment(span.start_ns),
        "duration": duration(span.duration_ns) + own,
        "error": span.is_error and (span.status_message or "yes").strip().partition("\n")[0],
        "model": span.model,
        "tokens": has_tokens and f"{span.input_tokens or 0:,} in, {span.output_tokens or 0:,} out",
        "note": ", ".join(node.marks),
    }


def _print_entry(entry: Entry, key_width: int) -> None:
    """Not wrapped or cut, so that a value can be copied or searched for."""
    text = printable(_readable(entry.value))
    key = one_line(entry.key)
    if key and "\n" not in text:
        out.print(Text.assemble((f"  {key:<{key_width}}  ", "cyan"), text), soft_wrap=True)
        return
    if key:
        out.print(f"  {key}", style="cyan", soft_wrap=True)
    margin = "    " if entry.key else "  "
    out.out(margin + text.replace("\n", f"\n{margin}"))


def _readable(value: Any) -> str:
    """Long JSON is indented, whether it was recorded as a value or as text."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if len(text) < 80 or not text.startswith(("{", "[")):
        return text
    try:
        return json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    except (ValueError, RecursionError):
        return text
