"""`midfold eval`: find the turn at which an agent starts to forget."""

import re
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from midfold import home
from midfold.cli.conversation import BaseUrlOption, WindowOption
from midfold.cli.main import new_app
from midfold.cli.output import JsonFlag, print_json, printable
from midfold.errors import MidfoldError
from midfold.store import open_database

app = new_app()


@app.command(name="eval")
def evaluate_strategies(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE...]",
            help="Recorded chats, logs of Claude Code, Codex or pi, folders of those, and probes "
            "(YAML).",
        ),
    ] = None,
    session: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A saved conversation. Repeatable.")
    ] = None,
    trace: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="An imported run: a trace or session id. Repeatable."),
    ] = None,
    strategy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="full, head, tail, masking, summary, keep-nothing, head-tail, midfold or "
            "module:function. Repeatable. By default, each built-in one but summary.",
        ),
    ] = None,
    budget: Annotated[
        int, typer.Option(min=1, metavar="TOKENS", help="The most that a request may take.")
    ] = 4_000,
    turns: Annotated[
        list[str] | None,
        typer.Option(metavar="N,...", help="The values of N. For the suite, 10,100,1000."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The suite's first seed.")] = 0,
    histories: Annotated[
        int, typer.Option(min=1, metavar="N", help="The suite's conversations for each N.")
    ] = 5,
    wordings: Annotated[
        Literal["tuning", "held-out"],
        typer.Option(help="The suite's wordings. The engine is never tuned on the held-out ones."),
    ] = "tuning",
    language: Annotated[
        list[str] | None,
        typer.Option(metavar="CODE", help="One of the suite's languages, such as en. Repeatable."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="Score a model's answers: local, local:FILE.gguf or PROVIDER:NAME.",
        ),
    ] = None,
    base_url: BaseUrlOption = None,
    window: WindowOption = None,
    fail_under: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[MEASURE=]SCORE",
            help="Exit 1 if a named strategy scores less. With none named, if midfold does. "
            "On recordings, MEASURE may be words, edits or values. Repeatable.",
        ),
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Write an HTML report.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Load N turns, test the next, and sweep N. With no FILE, a built-in suite about traces.

    Without --model, a probe passes if its evidence is in the view or one recall away. With it,
    if the model's answer or tool call is right. Recordings are also replayed, for what each
    strategy keeps and its price with prompt caching.

    \b
    midfold eval --html report.html
    midfold eval --trace 4f9a11c0 --budget 32000
    midfold eval chats.jsonl --budget 3000 --strategy myagent:trim --fail-under 95
    """
    from midfold.evals import evaluate
    from midfold.evals.strategies import DEFAULT_STRATEGIES, choose

    gates = list(map(_gate, fail_under or ()))
    try:
        choose(strategy or DEFAULT_STRATEGIES, has_model=bool(model))
    except MidfoldError as error:
        raise typer.BadParameter(str(error), param_hint="--strategy") from None
    if html:
        html.parent.mkdir(parents=True, exist_ok=True)  # Fails now rather than after the run.
    report = evaluate(
        *files or (),
        conversations={
            **{name: _saved(name) for name in session or ()},
            **{f"trace {id}": _traced(id) for id in trace or ()},
        },
        strategies=strategy or DEFAULT_STRATEGIES,
        budget=budget,
        turns=_sweep(turns or []),
        seed=seed,
        histories=histories,
        wordings=wordings,
        languages=language or (),
        model=model,
        base_url=base_url,
        window=window,
        progress=True,
    )
    if as_json:
        print_json(report.to_json())
    else:
        print(printable(str(report)))
    if html:
        html.write_text(report.to_html(), encoding="utf-8")
    for measure, score in gates:
        try:
            report.require(score, *strategy or ["midfold"], measure=measure)
        except AssertionError as shortfall:
            raise MidfoldError(str(shortfall)) from None


def _gate(option: str) -> tuple[str | None, float]:
    from midfold.evals.replay.figures import KEPT

    found = re.fullmatch(rf"(?:({'|'.join(KEPT)})=)?([0-9]*\.?[0-9]+)", option.strip())
    if not found or float(found[2]) > 100:
        hint = f"give a score from 0 to 100, alone or after {'=, '.join(KEPT)}=."
        raise typer.BadParameter(hint, param_hint="--fail-under")
    return found[1], float(found[2])


def _sweep(options: list[str]) -> list[int]:
    numbers = " ".join(options).replace(",", " ").split()
    if not all(re.fullmatch(r"[1-9][0-9]{0,8}", number) for number in numbers):
        raise typer.BadParameter("give whole numbers, such as 10,100,1000.", param_hint="--turns")
    return list(map(int, numbers))


def _saved(name: str) -> list[dict[str, Any]]:
    from midfold.analyst.conversations import Conversations
    from midfold.analyst.transcript import openai_messages

    with closing(open_database(home.store_location())) as database:
        return openai_messages(Conversations(database), name)


def _traced(id: str) -> list[dict[str, Any]]:
    from midfold.traces.analysis.runs import recorded_messages
    from midfold.traces.store import open_spans

    with open_spans() as store:
        return recorded_messages(store, id)
