"""Shows a turn in the terminal: its steps on stderr as they happen, then the answer on stdout."""

import json
import math
import shlex
import time
from typing import TYPE_CHECKING

from rich.console import Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from midfold.analyst import events
from midfold.analyst.answer import Answer
from midfold.cli.output import err, out, printable, warn
from midfold.notices import Reading, Retrying, Waiting
from midfold.text.lines import one_line
from midfold.traces.wording import counted

if TYPE_CHECKING:
    from midfold.analyst.analyst import Analyst

GAUGE_CELLS = 24
STEP_CHARACTERS = 200
LOG_SECONDS = 30  # between lines about waiting, where there is no spinner
_PART_STYLES = {"tools": "blue", "head": "cyan", "notes": "yellow", "recalled": "magenta"}


async def take_turn(analyst: "Analyst", question: str, quiet_answer: bool = False) -> Answer:
    """A draft streams in passing, and gives way to the answer once that has been checked."""
    with Live(console=err, transient=True, redirect_stdout=False, refresh_per_second=4) as live:
        progress = _Progress(live)
        stream = analyst.model.is_slow or (err.is_terminal and not quiet_answer)
        answer = await analyst.ask(question, progress.show, stream)
    if not quiet_answer:
        print_answer(answer)
    if progress.view:
        err.print(gauge(progress.view), soft_wrap=True)
    return answer


def print_answer(answer: Answer) -> None:
    text, start = Text(), 0
    for first, end in answer.marks:
        text.append(printable(answer.text[start:first]))
        text.append(printable(answer.text[first:end]), "bold red")
        start = end
    text.append(printable(answer.text[start:]))
    text.highlight_words([each for each in answer.citations if len(each) > 3], "cyan")
    out.print(text, soft_wrap=not out.is_terminal)
    if answer.unverified:
        warn(f"Not found in the traces or in any tool result: {', '.join(answer.unverified)}")


def resume_hint(name: str) -> None:
    hint = f"Continue with: midfold chat --session {shlex.quote(name)}"
    err.print(hint, style="dim", soft_wrap=True)


def gauge(view: events.Fitted) -> Text:
    bar, used = Text(), 0
    for part, tokens in view.parts.items():
        used += tokens
        cells = min(GAUGE_CELLS, round(GAUGE_CELLS * used / view.budget))
        bar.append("█" * (cells - len(bar)), _PART_STYLES.get(part, "green"))
    bar.append("░" * (GAUGE_CELLS - len(bar)), "dim")
    words = f" {view.tokens:,} of {view.budget:,} tokens"
    if folded := sum(fold.messages for fold in view.folds if fold.action != "shrunk"):
        words += f" · {counted(folded, 'message')} folded"
    if shrunk := sum(fold.messages for fold in view.folds if fold.action == "shrunk"):
        words += f" · {shrunk:,} shrunk"
    if view.folds:
        words += f" · history {view.history_tokens:,}"
    return Text.assemble(("window ", "dim"), bar, (words, "dim"))


def step_line(event: events.Event) -> Text | None:
    """None for an event that leaves no line behind."""
    match event:
        case events.Briefed(subject, text):
            return _line(f"· computed facts about {subject}: {text}", "dim")
        case events.ToolCalled(_, name, arguments):
            pairs = (f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in arguments.items())
            return _line(f"→ {name}({', '.join(pairs)})", "blue")
        case events.ToolReturned(_, _, text, is_error):
            return _line(f"← {text}", "yellow" if is_error else "dim")
        case events.Rejected(unverified):
            return _line(f"✗ could not verify {', '.join(unverified)}; asking again", "yellow")
        case Retrying(model, cause, delay, attempt, attempts):
            when = f" in {delay:.1f} s ({attempt} of {attempts})" if attempts > 1 else ""
            return _line(f"↻ {model} {cause}; asking again{when}", "yellow")
        case events.Subagent(name, task, state, None):
            return _line(f"⇉ subagent {name} {state}: {task}", "magenta")
        case events.Subagent(name, _, _, inner) if inner and (line := step_line(inner)):
            return Text.assemble((f"  {printable(name)} ", "magenta"), line)
    return None


def waiting_line(event: Waiting | Reading) -> Text:
    if isinstance(event, Reading):
        return _line(f"… {event.model} has read {event.read:,} of {event.tokens:,} tokens", "dim")
    silence = f"{event.model} has sent nothing for {event.seconds:g} s"
    return _line(f"… {silence}; giving up at {event.limit:g} s", "yellow")


def print_step(line: Text) -> None:
    err.print(line, no_wrap=True, overflow="ellipsis", soft_wrap=not err.is_terminal)


def _line(text: str, style: str) -> Text:
    return Text(printable(one_line(text, STEP_CHARACTERS)), style)


class _Progress:
    def __init__(self, live: Live) -> None:
        self.view: events.Fitted | None = None
        self._live = live
        self._spinner = Spinner("dots", Text("Working", "dim"))
        self._draft = ""
        self._logged = -math.inf
        live.update(self._spinner)

    def show(self, event: events.Event) -> None:
        inner = event.event if isinstance(event, events.Subagent) else event
        if isinstance(inner, Waiting | Reading):
            self._wait(inner)
            return
        self._draft = self._draft + event.text if isinstance(event, events.Text) else ""
        if isinstance(event, events.Fitted):
            self.view = event
        elif line := step_line(event):
            print_step(line)
        self._spinner.update(text=gauge(self.view) if self.view else "")
        visible = self._draft[-err.width * (err.height // 2) :]
        draft = [Text(printable(visible), "dim")] if visible else []
        self._live.update(Group(*draft, self._spinner))

    def _wait(self, event: Waiting | Reading) -> None:
        if err.is_terminal:
            self._spinner.update(text=waiting_line(event))
        elif isinstance(event, Waiting) and time.monotonic() - self._logged >= LOG_SECONDS:
            self._logged = time.monotonic()
            print_step(waiting_line(event))
