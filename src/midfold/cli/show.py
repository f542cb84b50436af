"""`midfold show`: a trace as a tree with duration bars, or one span in full."""

from typing import Annotated, Any

import typer
from rich.text import Text

from midfold.cli import runs_report
from midfold.cli.main import new_app
from midfold.cli.output import JsonFlag, out, print_json, printable
from midfold.cli.waterfall import print_waterfall
from midfold.traces.analysis.contents import Field, contents, records_of
from midfold.traces.analysis.lookup import load_subtree
from midfold.traces.analysis.runs import load_run
from midfold.traces.analysis.span_logs import log_fields
from midfold.traces.analysis.timing import self_time
from midfold.traces.analysis.tree import Node
from midfold.traces.describe.runs import load_window
from midfold.traces.describe.steps import steps_of
from midfold.traces.span import Span
from midfold.traces.store import open_spans
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import dollars, duration, escaped, moment, plain, readable

HEADINGS = {"attribute": "attributes", "event": "events", "log": "logs"}
MAX_KEY_WIDTH = 40

app = new_app()


@app.command()
def show(
    id: Annotated[
        str,
        typer.Argument(
            metavar="ID",
            help="A trace id, a span id, the start of one, TRACE/SPAN, or a run's session id.",
        ),
    ],
    every_span: Annotated[
        bool, typer.Option("--all", help="Show every span or call, and each step in full.")
    ] = False,
    as_transcript: Annotated[
        bool, typer.Option("--transcript", help="Show an agent's run or session, one line a step.")
    ] = False,
    as_window: Annotated[
        bool, typer.Option("--window", help="Show what fills an agent's context window.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show a trace as a tree with duration bars, one span in full, or an agent's run."""
    if as_transcript or as_window:
        with open_spans() as store:
            show_run(store, id, as_transcript, as_window, every_span, as_json)
        return
    if as_json:
        raise typer.BadParameter("It goes with --transcript or --window.", param_hint="--json")
    with open_spans() as store:
        part = load_subtree(store, id)
        records = [] if part.is_whole else records_of(store, part)
        logs = log_fields(store, records[0][1]) if records else []
    for number, (node, span) in enumerate(records):
        print_span(node, span, [] if number else logs)
    if part.is_whole or len(part.nodes) > len(part.tops):
        print_waterfall(part, every_span)


def show_run(
    store: SpanStore, id: str, as_transcript: bool, as_window: bool, in_full: bool, as_json: bool
) -> None:
    result: dict[str, Any] = {}
    if as_transcript:
        run, target = load_run(store, id)
        result |= {
            "run": run.id,
            "steps": runs_report.steps_as_json(steps := steps_of(run, target)),
        }
        if not as_json:
            runs_report.print_transcript(run, steps, in_full)
    if as_window:
        run, window = load_window(store, id)
        result |= runs_report.window_as_json(run, window)
        if not as_json:
            runs_report.print_window(run, window, listed=10)
            runs_report.print_calls(window, in_full)
    if as_json:
        print_json(result)


def print_span(node: Node, span: Span, logs: list[Field]) -> None:
    out.print(Text(escaped(span.name) or "(no name)", "bold"), soft_wrap=True)
    for label, value in _facts(node).items():
        if value:
            text = escaped(str(value)), "red" if label == "error" else ""
            out.print(Text.assemble((f"  {label:<10}", "dim"), text), soft_wrap=True)
    groups: dict[str, list[Field]] = {}
    for field in (*contents(span), *logs):
        groups.setdefault(field.group, []).append(field)
    for group, fields in groups.items():
        out.print(f"\n{HEADINGS.get(group, group)}", style="bold")
        key_width = min(max(len(field.key) for field in fields), MAX_KEY_WIDTH)
        for field in fields:
            _print_field(field, key_width)
    out.print()


def _facts(node: Node) -> dict[str, Any]:
    span, parent = node.span, node.parent
    own = f", of which {duration(self_time(node))} its own" if node.children else ""
    counts = {"in": span.input_tokens, "out": span.output_tokens}
    return {
        "span": span.span_id,
        "trace": span.trace_id,
        "parent": f"{parent.span.span_id} ({parent.span.name})" if parent else span.parent_id,
        "service": span.service,
        "kind": span.kind,
        "start": node.has_clock and moment(span.start_ns),
        "duration": node.has_clock and duration(span.duration_ns) + own,
        "error": span.is_error and (span.status_message or "yes").strip().partition("\n")[0],
        "model": span.model,
        "tokens": ", ".join(f"{count:,} {way}" for way, count in counts.items() if count),
        "cached": span.cached_tokens and f"{span.cached_tokens:,} of the tokens in",
        "cost": span.cost and dollars(span.cost),
        "note": ", ".join(node.marks),
    }


def _print_field(field: Field, key_width: int) -> None:
    """Not wrapped or cut, so that a value can be copied or searched for."""
    text = plain(field.value)
    text = printable(text if len(text) < 80 else readable(text))
    key = escaped(field.key)
    if key and "\n" not in text:
        out.print(Text.assemble((f"  {key:<{key_width}}  ", "cyan"), text), soft_wrap=True)
        return
    if key:
        out.print(f"  {key}", style="cyan", soft_wrap=True)
    margin = "    " if field.key else "  "
    out.out(margin + text.replace("\n", f"\n{margin}"))
