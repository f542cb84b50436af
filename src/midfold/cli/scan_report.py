"""How `midfold scan` looks in a terminal."""

from collections.abc import Iterable, Mapping, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from midfold.cli.output import out
from midfold.traces.analysis import Finding, Survey
from midfold.traces.analysis.changes import sentences
from midfold.traces.analysis.changes.diagnosis import Diagnosis
from midfold.traces.analysis.changes.service_map import Edge, Traffic
from midfold.traces.analysis.compare import Comparison
from midfold.traces.analysis.patterns import Operation
from midfold.traces.analysis.timing import TimeSpent
from midfold.traces.analysis.usage import ModelUsage
from midfold.traces.wording import counted, dollars, duration, escaped, mean, share

CHANGES_SHOWN = 3
EDGES_SHOWN = 12
FINDINGS_SHOWN = 30
IDS_SHOWN = 3
OPERATIONS_SHOWN = 5
MODELS_SHOWN = 20


def print_suspects(diagnosis: Diagnosis) -> None:
    out.print(Text(sentences.compared(diagnosis), "bold"), soft_wrap=True)
    if use := sentences.per_run(diagnosis):
        out.print(Text(use), soft_wrap=True)
    if not diagnosis.suspects:
        out.print(sentences.no_suspect(diagnosis))
    for number, suspect in enumerate(diagnosis.suspects, 1):
        shown = suspect.changes[:CHANGES_SHOWN]
        lines = [Text(f"- {sentences.sentence(change, suspect.service)}") for change in shown]
        name = Text.assemble(("suspect: ", "bold red"), (sentences.name(suspect), "bold"))
        _print_item(number, [name, *lines], suspect.span_ids)
    out.print()


def print_findings(survey: Survey, marks: Mapping[str, str]) -> None:
    """A slowdown has been shown as a suspect."""
    findings = [finding for finding in survey.findings if finding.kind != "slowdown"]
    noun = "finding" if len(findings) == len(survey.findings) else "other finding"
    spans = sum(len(tree.nodes) for tree in survey.forest)
    extent = f"{counted(len(survey.forest), 'trace')} ({counted(spans, 'span')})"
    count = counted(len(findings), noun) if findings else f"No {noun}s"
    out.print(f"{count} in {extent}", style="bold")
    for number, finding in enumerate(findings[:FINDINGS_SHOWN], 1):
        _print_finding(number, finding, marks.get(finding.signature))
    if len(findings) > FINDINGS_SHOWN:
        out.print(f"\n{len(findings) - FINDINGS_SHOWN:,} more: --json lists all.", style="dim")


def _print_finding(number: int, finding: Finding, mark: str | None) -> None:
    kind = "N+1" if finding.kind == "n_plus_one" else finding.kind.replace("_", " ")
    colour = "bold red" if finding.kind == "error" else "bold yellow"
    title = Text.assemble((f"{kind}: ", colour), finding.title)
    lines = [title, Text(finding.detail), Text(escaped(mark or ""), "green")]
    _print_item(number, lines, finding.span_ids)


def _print_item(number: int, lines: list[Text], span_ids: Sequence[str]) -> None:
    ids, more = " ".join(map(escaped, span_ids[:IDS_SHOWN])), len(span_ids) - IDS_SHOWN
    if ids:
        lines.append(Text(f"spans {ids}" + (f" and {more:,} more" if more > 0 else ""), "dim"))
    if out.is_terminal:
        lines = [part for line in lines if line for part in line.wrap(out, out.width - 5)]
    body = Text("\n    ").join(line for line in lines if line)
    out.print(Text(f"\n{number:>2}. ") + body, soft_wrap=True)


def print_service_map(edges: list[Edge], is_compared: bool) -> None:
    def cells(traffic: Traffic | None) -> tuple[str, str, str]:
        if traffic is None:
            return "0", "0", "-"
        return f"{traffic.calls:,}", f"{traffic.errors:,}", duration(traffic.median_ns)

    def row(edge: Edge) -> tuple[str, ...]:
        name = escaped(f"{edge.caller[:60]} → {edge.callee[:60]}") + " *" * edge.has_changed
        pairs = zip(cells(edge.baseline), cells(edge.traffic), strict=True)
        return name, *(f"{old} → {new}" if is_compared else new for old, new in pairs)

    if edges:
        title = "Service map" + " (* changed)" * any(edge.has_changed for edge in edges)
        _print_table((title, "calls", "errors", "median"), map(row, edges[:EDGES_SHOWN]))
    if len(edges) > EDGES_SHOWN:
        out.print(f"{len(edges) - EDGES_SHOWN:,} more: --json lists all.", style="dim")


def print_time(rows: list[TimeSpent]) -> None:
    """Work that nothing waits for is on no critical path, but shows in self time."""
    if not rows:
        return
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
            escaped(row.model or "(not named)"),
            *(f"{count:,}" for count in (row.calls, row.input_tokens)),
            share(row.cached_tokens, row.input_tokens) if row.cached_tokens else "",
            f"{row.output_tokens:,}" if row.output_tokens else "-",
            dollars(row.cost),
        )
        for row in usage[:MODELS_SHOWN]
    )
    if usage:
        _print_table(("Models", "calls", "tokens in", "cached", "tokens out", "cost"), cells)


def print_comparison(comparison: Comparison, rows: int) -> None:
    first, second = comparison.sides
    out.print()
    for side in comparison.sides:
        label = f"{side.label.capitalize()}: "
        out.print(Text.assemble((label, "bold"), str(side)), soft_wrap=True)
    for trait in comparison.traits:
        out.print(comparison.sentence(trait))
    cells = (
        (
            _name(row.operation),
            *(duration(ns) if first.duration_ns or ns else "" for ns in row.critical_ns),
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
    return escaped(operation.name[:80] + service)


def _pair(one: float, other: float) -> str:
    return mean(one) if mean(one) == mean(other) else f"{mean(one)} / {mean(other)}"
