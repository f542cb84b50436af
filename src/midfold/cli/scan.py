"""`midfold scan`: errors, slowness and waste, found with no model."""

import gc
from dataclasses import asdict
from typing import Annotated, Any

import typer

from midfold.cli import scan_report
from midfold.cli.main import new_app
from midfold.cli.output import JsonFlag, print_json, warn
from midfold.memory.settings import open_memory
from midfold.traces.analysis import Finding, Survey
from midfold.traces.analysis.compare import Comparison, choose_and_compare, slow_against_fast
from midfold.traces.analysis.survey import collector_paused
from midfold.traces.store import open_spans
from midfold.traces.store.base import SpanStore

app = new_app()


@app.command()
def scan(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH...]", help="Import these, and scan only their traces."),
    ] = None,
    compare: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID",
            help="Compare this trace with a typical one instead. Given twice, compare the two.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find errors, retry storms, loops, N+1 calls and outliers, and sum up time and cost."""
    if compare and len(compare) > 2:
        raise typer.BadParameter("Give one trace or two.", param_hint="--compare")
    with open_spans() as everything:
        store = imported(everything, paths) if paths else everything
        with collector_paused():
            if compare:
                report_comparison(choose_and_compare(store, compare), as_json)
            else:
                report_survey(Survey(store), as_json)
            gc.freeze()  # The process is about to end: collecting the trees would only delay that.


def imported(store: SpanStore, paths: list[str]) -> SpanStore:
    from midfold.cli.import_ import progress_bar
    from midfold.traces.importing import import_paths

    with progress_bar() as progress:
        return store.within(import_paths(store, paths, warn, progress).trace_ids)


def report_survey(survey: Survey, as_json: bool) -> None:
    if not survey.forest:
        warn("There are no traces yet. Give a file, as in `midfold scan traces.json`.")
    elif survey.caveat:
        warn(survey.caveat)
    marks = seen_before(survey.findings)
    if as_json:
        findings = [vars(each) | {"seen": marks.get(each.signature)} for each in survey.findings]
        time = [_flat(row) for row in survey.time]
        print_json({"findings": findings, "time": time, "models": list(map(vars, survey.usage))})
    elif survey.forest:
        scan_report.print_findings(survey, marks)
        scan_report.print_time(survey.time)
        comparison = slow_against_fast(survey)
        if comparison and comparison.is_striking:
            scan_report.print_comparison(comparison, rows=5)
        scan_report.print_usage(survey.usage)


def report_comparison(comparison: Comparison, as_json: bool) -> None:
    if as_json:
        sides, differences = comparison.sides, comparison.differences
        print_json({"sides": list(map(_flat, sides)), "differences": list(map(_flat, differences))})
    else:
        scan_report.print_comparison(comparison, rows=20)


def seen_before(findings: list[Finding]) -> dict[str, str]:
    """When and in which conversation each signature first came up."""
    if not findings:
        return {}
    with open_memory() as memory:
        known = memory.seen([finding.signature for finding in findings])
    return {signature: entry.mark for signature, entry in known.items()}


def _flat(row: Any) -> dict[str, Any]:
    fields = asdict(row)
    service, name = fields.pop("operation")
    return {"name": name, "service": service or None, **fields}
