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
    from midfold.analyst.subagents.discovery import Discovery
    from midfold.analyst.subagents.labelling import Labelling

SHOWN_VALUES = 15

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
        Literal["all", "input", "output", "request"],
        Option(help="What the model reads. A request is the user's own words."),
    ] = "all",
    choices: Annotated[str, Option(metavar="A,B,...", help="The label is one of these.")] = "",
    discover: Annotated[
        bool, Option("--discover", help="Find the choices in a sample, then label all.")
    ] = False,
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

    Without --choices, --discover, --score or --variations, the label is a short text.

    \b
    midfold augment tone "How does the reply sound?" --choices kind,curt --where "kind = 'llm'"
    midfold augment cause "Why did it fail?" --per trace --where is_error
    midfold augment topic "What does the user want?" --discover --per trace --read request
    midfold augment tone --export tone.csv
    """
    from midfold.analyst.subagents import export as exporting
    from midfold.analyst.subagents.discovery import Discovery
    from midfold.analyst.subagents.items import ItemSelection
    from midfold.analyst.subagents.labelling import Labelling, NameTaken, check_label_name
    from midfold.analyst.subagents.questions import Question, split_choices
    from midfold.models import open_model
    from midfold.traces.store import open_spans

    if export and (export.suffix.lower() not in exporting.FORMATS or not export.parent.is_dir()):
        raise typer.BadParameter(
            "Name a .jsonl or .csv file in a folder that exists.", param_hint="--export"
        )
    if instruction is None and not export:
        raise typer.BadParameter("Give an instruction, or --export.", param_hint="INSTRUCTION")
    if discover and (choices or score or variations):
        raise typer.BadParameter(
            "It takes the place of --choices, --score and --variations.", param_hint="--discover"
        )
    result: dict[str, Any] = {"name": name}
    with open_spans() as spans:
        if instruction is not None:
            try:
                check_label_name(name)
                question = Question(instruction, split_choices(choices), score, variations)
            except MidfoldError as error:
                raise typer.BadParameter(str(error)) from None
            selection = ItemSelection(where, per, read)
            selection.check(spans)  # before the model is loaded, which takes far longer
            with open_model(model, base_url, window, progress=err) as opened:
                if discover:
                    found = Discovery(name, instruction, selection, spans, opened)
                    result["categories"] = named = _categories(found, replace, dry_run)
                    question = Question(instruction, named)
                try:
                    job = Labelling(name, question, selection, spans, opened, replace=replace)
                except NameTaken as error:
                    raise MidfoldError(f"{error} Or overwrite it with --replace.") from None
                result |= _run(job, dry_run, as_json)
        if export and not dry_run:
            result["exported"] = count = exporting.export(spans, name, export)
            err.print(printable(f"Wrote {counted(count, 'row')} to {export}."), soft_wrap=True)
    if as_json:
        print_json(result)


def _categories(discovery: "Discovery", replace: bool, dry_run: bool) -> tuple[str, ...]:
    """A dry run asks no model, so it estimates as for short texts."""
    named = () if replace else discovery.stored()
    if not (named or dry_run):
        named = asyncio.run(discovery.categories())
    if named:
        err.print(printable(f"Categories: {', '.join(named)}."), soft_wrap=True)
    return named


def _run(job: "Labelling", dry_run: bool, as_json: bool) -> dict[str, Any]:
    model, estimate, unit = job.reader.model, job.estimate, job.selection.unit
    plan = f"{counted(len(job.items), unit)} selected, {job.resumed:,} labelled already."
    if dry_run and job.empty:
        plan += f" Left out {job.empty:,} with no {job.selection.part}."
    console = out if dry_run and not as_json else err
    console.print(printable(f"{plan} {estimate.describe(model)}"), soft_wrap=True)
    if not dry_run:
        _label(job)
    if not dry_run and not as_json:
        out.print(job.coverage("Labelled"), soft_wrap=True)
        for value, count in Counter(job.values.values()).most_common(SHOWN_VALUES):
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
    from midfold.analyst.limits import subagent_workers

    workers = subagent_workers(job.reader.model)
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
