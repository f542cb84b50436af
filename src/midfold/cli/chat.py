"""`midfold chat`: a conversation, typed or piped in a line a question."""

import asyncio
import contextlib
import io
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from midfold.cli import choice, conversation
from midfold.cli.display import resume_hint, take_turn
from midfold.cli.main import new_app
from midfold.cli.output import err, out, printable, warn
from midfold.errors import MidfoldError
from midfold.traces.wording import counted

if TYPE_CHECKING:
    from midfold.analyst.analyst import Analyst

HELP = """\
/context        what is in the window, what was folded, and why
/remember TEXT  keep a note in long-term memory
/help           this list
/quit           leave, as Ctrl-D does; Ctrl-C stops an answer"""

_COMMAND = re.compile(r"/[a-z]+|/remember .*")  # "/checkout is slow" is a question.

app = new_app()


@app.command()
def chat(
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
) -> None:
    """Hold a conversation about traces. It is saved as it goes, and --session resumes it."""
    if "-" in (*(paths or ()), *(baseline or ())):
        raise typer.BadParameter("stdin is for questions. Run `midfold import -` first.")
    asked = choice.TraceOptions(paths, baseline, where, baseline_where, since, until)
    with conversation.open_analyst(asked, session, model, base_url, window, no_memory) as analyst:
        _greet(analyst)
        try:
            failures = _converse(analyst)
        except KeyboardInterrupt:
            raise typer.Exit(130) from None
        finally:
            resume_hint(analyst.name)
    if failures and not sys.stdin.isatty():
        raise typer.Exit(1)


def _greet(analyst: "Analyst") -> None:
    totals, turns = analyst.spans.totals(), analyst.conversation.turns
    about = f"{counted(totals.spans, 'span')} in {counted(totals.traces, 'trace')}"
    state = f"Resuming {analyst.name!r} after {counted(turns, 'turn')}" if turns else "Talking"
    greeting = f"{state} about {about}, with {analyst.model.name}. /help lists the commands."
    err.print(printable(greeting), style="dim")


def _converse(analyst: "Analyst") -> int:
    failures = 0
    with asyncio.Runner() as runner:
        for line in _lines():
            if line in ("/quit", "/exit"):
                break
            try:
                if _COMMAND.fullmatch(line):
                    out.print(printable(_obey(analyst, *line.partition(" ")[::2])), soft_wrap=True)
                else:
                    runner.run(take_turn(analyst, line))
            except MidfoldError as error:
                warn(str(error))
                failures += 1
            except KeyboardInterrupt:
                if not sys.stdin.isatty():
                    raise
                warn("Stopped.")
    return failures


def _obey(analyst: "Analyst", command: str, text: str) -> str:
    match command:
        case "/help":
            return HELP
        case "/context":
            return analyst.view.explain() if analyst.view else "Ask a question first."
        case "/remember":
            if analyst.memory is None:
                raise MidfoldError("Memory is off for this conversation.")
            return f"Kept as {analyst.memory.remember(text, conversation=analyst.name)}."
    raise MidfoldError(f"There is no command {command}. /help lists them.")


def _lines() -> Iterator[str]:
    is_typed = sys.stdin.isatty()
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
    if is_typed:
        with contextlib.suppress(ImportError):  # Windows has none.
            import readline  # noqa: F401 (gives `input` editing and history)
    while True:
        try:
            line = input("\n› " if is_typed else "")
        except EOFError:
            return
        if line := line.strip().lstrip("\ufeff"):
            yield line
