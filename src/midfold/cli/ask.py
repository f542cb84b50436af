"""`midfold ask`: one question."""

import asyncio
import os
from dataclasses import asdict
from typing import Annotated, Any

import typer

from midfold.analyst.answer import Answer
from midfold.cli import choice, conversation
from midfold.cli.display import resume_hint, take_turn
from midfold.cli.main import new_app
from midfold.cli.output import JsonFlag, print_json

app = new_app()


@app.command()
def ask(
    question: Annotated[str, typer.Argument(metavar="QUESTION")],
    paths: conversation.Paths = None,
    baseline: choice.Baseline = None,
    where: choice.Where = None,
    baseline_where: choice.BaselineWhere = None,
    since: choice.Since = None,
    until: choice.Until = None,
    session: conversation.SessionOption = None,
    model: conversation.ModelOption = None,
    base_url: conversation.BaseUrlOption = None,
    window: conversation.WindowOption = None,
    no_memory: conversation.NoMemoryFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Ask one question about traces. The answer cites span ids, which are checked.

    \b
    midfold ask "What failed, and why?" trace.json --session checkout
    midfold ask "What was slowest?" --session checkout
    """
    if not question.strip():
        raise typer.BadParameter("It is empty.", param_hint="QUESTION")
    if not question.isalpha() and os.path.lexists(question):
        raise typer.BadParameter("That is a path. Put a question before it.", param_hint="QUESTION")
    asked = choice.TraceOptions(paths, baseline, where, baseline_where, since, until)
    with conversation.open_analyst(asked, session, model, base_url, window, no_memory) as analyst:
        try:
            answer = asyncio.run(take_turn(analyst, question, quiet_answer=as_json))
        except KeyboardInterrupt:
            resume_hint(analyst.name)
            raise typer.Exit(130) from None
    if as_json:
        print_json(_document(answer, analyst.name))
    elif session is None:
        resume_hint(analyst.name)


def _document(answer: Answer, session: str) -> dict[str, Any]:
    subagents = answer.subagent_usage
    return {
        "answer": answer.text,
        "citations": answer.citations,
        "unverified": answer.unverified,
        "cut_off": answer.cut_off,
        "session": session,
        "usage": {
            **asdict(sum(subagents.values(), answer.usage)),
            "main": asdict(answer.usage),
            "subagents": {name: asdict(usage) for name, usage in subagents.items()},
        },
    }
