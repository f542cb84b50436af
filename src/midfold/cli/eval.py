"""`midfold eval`: find the turn at which an agent starts to forget."""

import math
import re
from pathlib import Path
from typing import Annotated

import typer

from midfold.cli.main import new_app
from midfold.cli.output import JsonFlag, print_json, printable
from midfold.errors import MidfoldError

app = new_app()


@app.command(name="eval")
def evaluate_strategies(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE...]",
            help="Recorded conversations (JSON or JSON Lines) and probes (YAML).",
        ),
    ] = None,
    session: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A saved conversation. Repeatable.")
    ] = None,
    strategy: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="full, head, tail, summary, head-tail, midfold or module:function. Repeatable. "
            "By default, each built-in one but summary.",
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
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="Score a model's answers: local, local:FILE.gguf or PROVIDER:NAME.",
        ),
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The model's server, if not the provider's.")
    ] = None,
    window: Annotated[
        int | None, typer.Option(min=1, metavar="TOKENS", help="The model's context window.")
    ] = None,
    fail_under: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=100,
            metavar="SCORE",
            help="Exit 1 if a named strategy scores less. With none named, if midfold does.",
        ),
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Write an HTML report.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Load N turns, test the next, and sweep N. With no FILE, a built-in suite about traces.

    Without --model, a probe passes if its evidence is in the view or one recall away. With it,
    if the model's answer or tool call is right.

    \b
    midfold eval --html report.html
    midfold eval chats.jsonl --budget 3000 --strategy myagent:trim --fail-under 95
    """
    from midfold.evals import evaluate
    from midfold.evals.strategies import DEFAULT_STRATEGIES

    if fail_under is not None and math.isnan(fail_under):  # No score is under it.
        raise typer.BadParameter("give a number.", param_hint="--fail-under")
    _check_strategies(strategy or [], model)
    if html:
        html.parent.mkdir(parents=True, exist_ok=True)  # Fails now rather than after the run.
    report = evaluate(
        *files or (),
        sessions=session or (),
        strategies=strategy or DEFAULT_STRATEGIES,
        budget=budget,
        turns=_sweep(turns or []),
        seed=seed,
        histories=histories,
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
    if fail_under is not None:
        try:
            report.require(fail_under, *strategy or ["midfold"])
        except AssertionError as shortfall:
            raise MidfoldError(str(shortfall)) from None


def _sweep(options: list[str]) -> list[int]:
    numbers = " ".join(options).replace(",", " ").split()
    if not all(re.fullmatch(r"[1-9][0-9]{0,8}", number) for number in numbers):
        raise typer.BadParameter("give whole numbers, such as 10,100,1000.", param_hint="--turns")
    return list(map(int, numbers))


def _check_strategies(names: list[str], model: str | None) -> None:
    from midfold.evals.strategies import choose

    try:
        choose(names or ["midfold"], has_model=bool(model))
    except MidfoldError as error:
        raise typer.BadParameter(str(error), param_hint="--strategy") from None
