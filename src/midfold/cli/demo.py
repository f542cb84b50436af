"""`midfold demo`: generated traces, what code finds in them, and a conversation that is folded."""

import asyncio
import json
import os
import tempfile
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from midfold.cli import conversation, scan_report
from midfold.cli.display import take_turn
from midfold.cli.main import new_app
from midfold.cli.output import err, out
from midfold.store import open_database
from midfold.text.tokens import estimate
from midfold.traces import synthetic
from midfold.traces.analysis import Survey
from midfold.traces.span import Span
from midfold.traces.store import open_spans
from midfold.traces.store.base import Selection
from midfold.traces.store.span_store import SpanStore

if TYPE_CHECKING:
    from midfold.analyst.analyst import Analyst

WINDOW = 2_048  # Small, so that it fills within a few questions.
TICKET = "OPS-4821"
DIGRESSIONS = (
    "Which tool call was the slowest?",
    "How many spans does the payments service have?",
    "Which LLM call was the slowest?",
    "How long does search_articles take on average?",
    "What is the slowest span in the gateway service?",
)
FOLLOW_UP = "Remind me: which ticket did I file, and which order was it about?"

app = new_app()


@app.command()
def demo(
    model: conversation.ModelOption = None,
    base_url: conversation.BaseUrlOption = None,
    window: conversation.WindowOption = WINDOW,
) -> None:
    """See Midfold work on generated traces. Your own traces and memory are left alone."""
    with tempfile.TemporaryDirectory() as folder, open_spans(Path(folder, "traces")) as spans:
        os.environ["MIDFOLD_HOME"] = folder  # The local model keeps its last prompt there.
        spans.add(synthetic.demo_records(), source="demo")
        _print_overview(spans, window or WINDOW)

        from midfold.analyst.analyst import Analyst, Workspace
        from midfold.models import open_model

        with (
            closing(open_database(None)) as database,
            open_model(model, base_url, window, progress=err) as opened,
        ):
            out.rule(f"A conversation with {opened.name}", align="left", style="dim")
            asyncio.run(_converse(Analyst(Workspace(opened, spans, database), "demo")))
    out.print("\nNow on traces of your own: midfold chat PATH")


def _print_overview(spans: SpanStore, window: int) -> None:
    survey = Survey(spans)
    tokens = sum(estimate(" ".join(map(str, filter(None, span)))) for span in spans.stream())
    out.rule("Generated traces of a shop's support assistant", align="left", style="dim")
    out.print(
        f"{survey.totals.traces:,} traces and {survey.totals.spans:,} spans: about "
        f"{round(tokens, -4):,} tokens, or {tokens // window} times the window of {window:,}. "
        "This much is computed, with no model:\n"
    )
    if survey.diagnosis:
        scan_report.print_suspects(survey.diagnosis)
    scan_report.print_findings(survey, {})


async def _converse(analyst: "Analyst") -> None:
    """Mentions a ticket and an order, digresses until they are folded, and asks for them back."""
    refund = _failed_tool_call(analyst.spans)
    await _ask(analyst, "What failed, and why?")
    await _ask(
        analyst, f"I am filing ticket {TICKET}. What was the input of span {refund.span_id}?"
    )
    for question in DIGRESSIONS:
        await _ask(analyst, question)
        if analyst.view and any(each.action != "whole" for each in analyst.view.decisions):
            out.print("\nThe window filled, so the middle of the conversation was folded:")
            out.print(analyst.view.explain(), style="dim", no_wrap=True, overflow="ellipsis")
            break
    answer = await _ask(analyst, FOLLOW_UP)
    order = str(json.loads(refund.input or "{}")["order"])
    verdict = "Right" if TICKET in answer and order in answer else "The model missed it"
    out.print(f"\n{verdict}: ticket {TICKET} and order {order}, from the second question.")


def _failed_tool_call(spans: SpanStore) -> Span:
    return spans.find(Selection(kind="tool", errors_only=True), limit=1)[0]


async def _ask(analyst: "Analyst", question: str) -> str:
    out.print(f"\n› {question}", style="bold")
    return (await take_turn(analyst, question)).text
