"""`midfold scan`: errors, slowness and waste, found with no model."""

import gc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Annotated, Any

import typer

from midfold.cli import choice, runs_report, scan_report
from midfold.cli.main import new_app
from midfold.cli.output import JsonFlag, print_json, warn
from midfold.memory.settings import open_memory
from midfold.traces.analysis import Finding, Survey
from midfold.traces.analysis.changes import sentences
from midfold.traces.analysis.changes.choice import choose
from midfold.traces.analysis.changes.diagnosis import Diagnosis
from midfold.traces.analysis.compare import Comparison, choose_and_compare, slow_against_fast
from midfold.traces.analysis.overview import MAX_SURVEYED_SPANS
from midfold.traces.analysis.survey import MAX_SPANS, collector_paused
from midfold.traces.store import open_spans

app = new_app()


@app.command()
def scan(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATH...]", help="Import these, and scan only their traces."),
    ] = None,
    baseline: choice.Baseline = None,
    where: choice.Where = None,
    baseline_where: choice.BaselineWhere = None,
    since: choice.Since = None,
    until: choice.Until = None,
    compare: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID",
            help="Compare this trace with a typical one instead. Given twice, compare the two.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find what changed and which service is to blame, and errors, loops, waste and cost.

    \b
    midfold scan incident/ --baseline healthy/
    midfold scan --where "resource LIKE '%v2.4%'" --since 2h
    """
    if compare and len(compare) > 2:
        raise typer.BadParameter("Give one trace or two.", param_hint="--compare")
    with open_spans() as everything:
        asked = choice.TraceOptions(paths, baseline, where, baseline_where, since, until)
        store, other = choose(everything, asked.imported(everything)).stores(everything)
        with collector_paused():
            if compare:
                report_comparison(choose_and_compare(store, compare, other), as_json)
            else:
                # With a baseline the comparison is the point, and findings must not delay it.
                max_spans = MAX_SURVEYED_SPANS if other else MAX_SPANS
                report_survey(survey := Survey(store, max_spans, other), as_json)
                if survey.failure:
                    warn(survey.failure)
            gc.freeze()  # The process is about to end: collecting the trees would only delay that.


def report_survey(survey: Survey, as_json: bool) -> None:
    if survey.baseline:  # The store compares in a process of its own, so trees are built meanwhile.
        with ThreadPoolExecutor(1) as pool:
            timed = pool.submit(lambda: survey.time)
            _ = survey.diagnosis, timed.result()
    if not survey.forest:
        warn("There are no traces yet. Give a file, as in `midfold scan traces.json`.")
    elif survey.caveat:
        warn(survey.caveat + " That limits the findings, not the suspects." * bool(survey.baseline))
    if survey.runs.caveat:
        warn(survey.runs.caveat)
    marks = seen_before(survey.findings)
    if as_json:
        findings = [vars(each) | {"seen": marks.get(each.signature)} for each in survey.findings]
        time = [_flat(row) for row in survey.time]
        report = {"findings": findings, "time": time, "models": list(map(vars, survey.usage))}
        report |= runs_report.runs_as_json(survey.runs)
        services = list(map(asdict, survey.edges))
        print_json(_changes(survey.diagnosis) | report | {"service_map": services})
    elif survey.forest:
        if survey.diagnosis:
            scan_report.print_suspects(survey.diagnosis)
        scan_report.print_findings(survey, marks)
        scan_report.print_service_map(survey.edges, is_compared=bool(survey.diagnosis))
        scan_report.print_time(survey.time)
        comparison = slow_against_fast(survey)
        if comparison and comparison.is_striking and not survey.diagnosis:
            scan_report.print_comparison(comparison, rows=5)
        scan_report.print_usage(survey.usage)
        runs_report.print_runs(survey.runs, survey.findings)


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


def _changes(diagnosis: Diagnosis | None) -> dict[str, Any]:
    if diagnosis is None:
        return {"suspects": [], "compared": None}
    suspects = [
        {
            "service": suspect.service or None,
            "title": sentences.title(suspect),
            "span_ids": suspect.span_ids,
            "changes": [
                {
                    "kind": change.kind,
                    "title": sentences.sentence(change, suspect.service),
                    "statistic": change.statistic,
                    "before": vars(change.before),
                    "after": vars(change.after),
                }
                for change in suspect.changes
            ],
        }
        for suspect in diagnosis.suspects
    ]
    sides = {"before": asdict(diagnosis.before), "after": asdict(diagnosis.after)}
    moments = {"onset_ns": diagnosis.onset_ns, "recovery_ns": diagnosis.recovery_ns}
    return {"suspects": suspects, "compared": moments | sides}


def _flat(row: Any) -> dict[str, Any]:
    fields = asdict(row)
    service, name = fields.pop("operation")
    return {"name": name, "service": service or None, **fields}
