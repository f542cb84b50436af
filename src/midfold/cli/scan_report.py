"""How `midfold scan` looks in a terminal."""

from collections.abc import Iterable, Mapping

from rich import box
from rich.table import Table
from rich.text import Text

from midfold.cli.output import out
from midfold.traces.analysis import Finding, Survey
from midfold.traces.analysis.compare import Comparison
from midfold.traces.analysis.patterns import Operation
from midfold.traces.analysis.timing import TimeSpent
from midfold.traces.analysis.usage import ModelUsage
from midfold.traces.wording import counted, dollars, duration, one_line, share

FINDINGS_SHOWN = 30
IDS_SHOWN = 3
OPERATIONS_SHOWN = 5
MODELS_SHOWN = 20


def print_findings(survey: Survey, marks: Mapping[str, str]) -> None:
    findings = survey.findings
    spans = sum(len(tree.nodes) for tree in survey.forest)
    extent = f"{counted(len(survey.forest), 'trace')} ({counted(spans, 'span')})"
    count = counted(len(findings), "finding") if findings else "No findings"
    out.print(f"{count} in {extent}", style="bold")
    for number, finding in enumerate(findings[:FINDINGS_SHOWN], 1):
        _print_finding(number, finding, marks.get(finding.signature))
    if len(findings) > FINDINGS_SHOWN:
        out.print(f"\n{len(findings) - FINDINGS_SHOWN:,} more: --json lists all.", style="dim")


def _print_finding(number: int, finding: Finding, mark: str | None) -> None:
    kind = "N+1" if finding.kind == "n_plus_one" else finding.kind.replace("_", " ")
    colour = "bold red" if finding.kind == "error" else "bold yellow"
    ids = " ".join(map(one_line, finding.span_ids[:IDS_SHOWN]))
    more = len(finding.span_ids) - IDS_SHOWN
    lines = [
        Text.assemble((f"{kind}: ", colour), finding.title),
        Text(finding.detail),
        Text(one_line(mark or ""), "green"),
        Text(f"spans {ids}" + (f" and {more:,} more" if more > 0 else ""), "dim"),
    ]
    if out.is_terminal:
        lines = [part for line in lines if line for part in line.wrap(out, out.width - 5)]
    body = Text("\n    ").join(line for line in lines if line)
    out.print(Text(f"\n{number:>2}. ") + body, soft_wrap=True)


def print_time(rows: list[TimeSpent]) -> None:
    """Work that nothing waits for is on no critical path, but shows in self time."""
    whole = sum(row.critical_ns for row in rows)
    busiest = sorted(rows, key=lambda row: -row.self_ns)[: OPERATIONS_SHOWN // 2]
    cells = (
        (
            _name(row.operation),
            f"{row.calls:,}",
            f"{duration(row.critical_ns)} {share(row.critical_ns, whole):>4}",
            duration(row.self_ns),
        )
        for row in dict.fromkeys([*rows[:OPERATIONS_SHOWN], *busiest])
    )
    _print_table(("Where the time goes", "calls", "critical path", "self time"), cells)


def print_usage(usage: list[ModelUsage]) -> None:
    cells = (
        (
            one_line(row.model or "(not named)"),
            *(f"{count:,}" for count in (row.calls, row.input_tokens, row.output_tokens)),
            "unknown" if row.cost is None else dollars(row.cost),
        )
        for row in usage[:MODELS_SHOWN]
    )
    if usage:
        _print_table(("Models", "calls", "tokens in", "tokens out", "list price"), cells)


def print_comparison(comparison: Comparison, rows: int) -> None:
    first, second = comparison.sides
    out.print()
    for side in comparison.sides:
        count = len(side.trace_ids)
        which = one_line(side.trace_ids[0]) if count == 1 else f"the mean of {count} traces"
        facts = (
            f"{side.operation}, {which}: {duration(side.duration_ns)}, "
            f"{_mean(side.spans)} spans, {_mean(side.errors)} failed"
        )
        tokens = f", {side.tokens:,.0f} tokens" if side.tokens else ""
        label = Text.assemble((f"{side.label.capitalize()}: ", "bold"))
        out.print(label + facts + tokens, soft_wrap=True)
    for trait in comparison.traits:
        out.print(comparison.sentence(trait))
    cells = (
        (
            _name(row.operation),
            *map(duration, row.critical_ns),
            *(_pair(*counts) for counts in (row.calls, row.errors)),
        )
        for row in comparison.differences[:rows]
    )
    _print_table(("On the critical path", first.label, second.label, "calls", "errors"), cells)


def _print_table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column(headings[0], overflow="fold")
    for heading in headings[1:]:
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*map(Text, row))
    out.print()
    out.print(table)


def _name(operation: Operation) -> str:
    service = f" ({operation.service[:60]})" if operation.service else ""
    return one_line(operation.name[:80] + service)


def _pair(one: float, other: float) -> str:
    return _mean(one) if _mean(one) == _mean(other) else f"{_mean(one)} / {_mean(other)}"


def _mean(value: float) -> str:
    return f"{round(value, 1):,g}"
