"""`midfold augment`: a model labels each span or trace of a selection."""

import asyncio
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from typer import Option

from midfold.cli import conversation
from midfold.cli.main import new_app
from midfold.cli.output import JsonFlag, err, out, print_json, printable, warn
from midfold.errors import MidfoldError
from midfold.traces.wording import counted, quote

if TYPE_CHECKING:
    from midfold.agent.subagents.labelling import Labelling

SHOWN_VALUES = 10

app = new_app()


@app.command()
def augment(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The label's name.")],
    instruction: Annotated[
        str | None, typer.Argument(metavar="[INSTRUCTION]", help="What to ask of each span.")
    ] = None,
    where: Annotated[str, Option(metavar="SQL", help="A condition that selects spans.")] = "",
    per: Annotated[Literal["span", "trace"], Option(help="What gets a label.")] = "span",
    read: Annotated[
        Literal["all", "input", "output"], Option(help="What the model reads.")
    ] = "all",
    choices: Annotated[str, Option(metavar="A,B,...", help="The label is one of these.")] = "",
    score: Annotated[int, Option(metavar="N", help="The label is a score from 1 to N.")] = 0,
    variations: Annotated[int, Option(metavar="N", help="Write N variations of each.")] = 0,
    export: Annotated[
        Path | None, Option(metavar="FILE", help="Write the labels to a .jsonl or .csv file.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Estimate the cost, and stop.")] = False,
    replace: Annotated[bool, Option("--replace", help="Label afresh what has a label.")] = False,
    model: conversation.ModelOption = None,
    base_url: conversation.BaseUrlOption = None,
    window: conversation.WindowOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Have a model label stored spans, into the SQL table `annotations`. Run it again to resume.

    Without --choices, --score or --variations, the label is a short text.

    \b
    midfold augment tone "How does the reply sound?" --choices kind,curt --where "kind = 'llm'"
    midfold augment cause "Why did it fail?" --per trace --where is_error
    midfold augment tone --export tone.csv
    """
    from midfold.agent.masking import masked_store
    from midfold.agent.models import open_model
    from midfold.agent.subagents import export as exporting
    from midfold.agent.subagents.items import Scope
    from midfold.agent.subagents.labelling import Labelling, NameTaken, check_name
    from midfold.agent.subagents.questions import Question, split_choices
    from midfold.agent.subagents.reader import Reader
    from midfold.traces.store import open_spans

    if export and (export.suffix.lower() not in exporting.FORMATS or not export.parent.is_dir()):
        raise typer.BadParameter(
            "Name a .jsonl or .csv file in a folder that exists.", param_hint="--export"
        )
    if instruction is None and not export:
        raise typer.BadParameter("Give an instruction, or --export.", param_hint="INSTRUCTION")
    result: dict[str, Any] = {"name": name}
    with open_spans() as spans:
        if instruction is not None:
            try:
                check_name(name)
                question = Question(instruction, split_choices(choices), score, variations)
            except MidfoldError as error:
                raise typer.BadParameter(str(error)) from None
            scope = Scope(where, per, read)
            scope.check(spans)  # before the model is loaded, which takes far longer
            with open_model(model, base_url, window, progress=err) as opened:
                store = masked_store(spans) if opened.is_hosted else spans
                try:
                    job = Labelling(name, scope, store, Reader(opened, question), replace=replace)
                except NameTaken as error:
                    raise MidfoldError(f"{error} Or overwrite it with --replace.") from None
                result |= _run(job, dry_run, as_json)
        if export and not dry_run:
            result["exported"] = count = exporting.export(spans, name, export)
            err.print(printable(f"Wrote {counted(count, 'row')} to {export}."), soft_wrap=True)
    if as_json:
        print_json(result)


def _run(job: "Labelling", dry_run: bool, as_json: bool) -> dict[str, Any]:
    model, estimate, unit = job.reader.model, job.estimate, job.scope.unit
    plan = f"{counted(len(job.items), unit)} selected, {job.resumed:,} labelled already."
    console = out if dry_run and not as_json else err
    console.print(printable(f"{plan} {estimate.describe(model)}"), soft_wrap=True)
    if not dry_run:
        _label(job)
    counts = Counter(job.values.values())
    if not dry_run and not as_json:
        out.print(job.coverage("Labelled"), soft_wrap=True)
        for value, count in counts.most_common(SHOWN_VALUES):
            out.print(f"{count:>7,}  {quote(value)}", soft_wrap=True)
    return {
        "selected": len(job.items),
        "labelled": len(job.values),
        "resumed": job.resumed,
        "empty": job.empty,
        "shortened": job.shrunk,
        "estimate": {**asdict(estimate), "dollars": estimate.price(model)},
        "usage": asdict(job.reader.usage),
    }


def _label(job: "Labelling") -> None:
    from midfold.agent.subagents.limits import Allowance

    workers = Allowance.of(job.reader.model).workers
    columns = ("Labelling", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task("", total=len(job.items), completed=job.resumed)
        try:
            asyncio.run(job.run(workers, lambda: bar.update(task, completed=len(job.values))))
        except KeyboardInterrupt:
            warn(f"{job.coverage('Labelled')} Run the same command to resume.")
            raise typer.Exit(130) from None
    if not job.is_complete:
        raise MidfoldError(f"{job.coverage('Labelled')} Run the same command to resume.")
