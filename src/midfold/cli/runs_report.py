"""How agents' runs look in a terminal: a transcript, a window, and `scan`'s sections on them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from midfold.cli.output import out
from midfold.traces.analysis import Finding
from midfold.traces.analysis.runs import Run, Runs, RunStep
from midfold.traces.analysis.runs.window import UNRECORDED, Part, Window
from midfold.traces.describe import runs as worded
from midfold.traces.describe.steps import content_of, headline, marks_of, speaker_of
from midfold.traces.wording import escaped, share, word

STEP_CHARACTERS = 200
PARTS_SHOWN = 6
LISTED = 3  # results, breaks and contrasts, in `scan`
BAR_WIDTH = 40
_STYLES = {"user": "bold cyan", "reply": "bold green", "tool": "bold", "pause": "bold yellow"}
_BLOCKS = (("█", "cyan"), ("▓", "magenta"), ("▒", "yellow"), ("#", "green"), ("░", "dim"))


def print_transcript(run: Run, steps: Sequence[RunStep], in_full: bool) -> None:
    out.print(Text(headline(run, steps), "bold"), soft_wrap=True)
    if failed := [str(step.number) for step in steps if step.went_wrong]:
        out.print(f"Failed steps: {', '.join(failed)}", style="red")
    out.print()
    width = len(str(len(run.steps)))
    for step in steps:
        line = Text.assemble(
            (f"{step.number:>{width}}  {'  ' * min(step.depth, 8)}", "dim"),
            *((f"[{mark}] ", "bold red") for mark in marks_of(step)),
            (speaker_of(step), _STYLES.get(step.kind, "dim")),
            content_of(step, None if in_full else STEP_CHARACTERS),
            (f"  {word(step.node.span.span_id)}", "dim"),
        )
        out.print(line, soft_wrap=True)


def print_runs(runs: Runs, findings: Sequence[Finding]) -> None:
    grown = {each.span_ids[0] for each in findings if each.kind == "context_growth"}
    if runs.outcomes and len(runs.all) > 1:
        out.print("\nOutcomes", style="bold")
        _print_lines(list(worded.outcome_sentences(runs.outcomes, 2 * LISTED)))
    for run, window in runs.windows[:1]:
        if len(window.prompts) > 1:
            among = f", the fullest of {len(runs.all):,}" if len(runs.all) > 1 else ""
            print_window(run, window, LISTED, among, window.peak.node.span.span_id in grown)
            out.print(
                Text(f"  Each call: midfold show --window {word(run.id)}", "dim"), soft_wrap=True
            )


def print_window(
    run: Run, window: Window, listed: int, among: str = "", is_peak_told: bool = False
) -> None:
    out.print(Text(f"\nThe window of run {word(run.id)}{among}", "bold"), soft_wrap=True)
    if not is_peak_told:
        _print_lines([worded.peak_sentence(window)])
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    table.add_column(" What fills it", overflow="fold")
    for heading in ("largest prompt", "all prompts"):
        table.add_column(heading, justify="right", no_wrap=True)
    columns = window.peak.parts, window.totals
    parts = [part for part, _ in (columns[0] + columns[1]).most_common(max(PARTS_SHOWN, listed))]
    for part in sorted(parts, key=lambda part: -columns[0][part]):
        cells = (f"{each[part]:,} {share(each[part], each.total()):>4}" for each in columns)
        table.add_row(Text(f" {worded.part_name(part)}"), *cells)
    out.print()
    out.print(table)
    out.print()
    _print_lines(
        [
            *([worded.UNRECORDED_NOTE] if UNRECORDED in parts else []),
            *(f"Large result: {worded.result_sentence(each)}" for each in window.results[:listed]),
            *map(worded.break_sentence, worded.worst_breaks(window, listed)),
            *([worded.breaks_sentence(window)] if len(window.breaks) > listed else []),
        ]
    )


def print_calls(window: Window, every_call: bool) -> None:
    """A bar for each prompt, with its largest parts told apart."""
    parts = [part for part, _ in window.totals.most_common(len(_BLOCKS) - 1)]
    names = [*map(worded.part_name, parts), "the rest"]
    out.print()
    for (block, style), name in zip(_BLOCKS[: len(parts)] + _BLOCKS[-1:], names, strict=True):
        out.print(Text.assemble("  ", (block, style), f" {name}"))
    breaks = {
        each.call: "compacted" if each.is_compaction else "cache broke" for each in window.breaks
    }
    chosen = {prompt.call for prompt in worded.sampled(window.prompts, 40)} | breaks.keys()
    out.print(f"\n  {'call':>5} {'step':>5} {'tokens':>9} {'cached':>6}", style="dim")
    for prompt in window.prompts:
        if every_call or prompt.call in chosen or prompt.call + 1 in breaks:
            cached = share(prompt.cached_tokens, prompt.tokens) if prompt.cached_tokens else ""
            line = Text(f"  {prompt.call:>5} {prompt.step:>5} {prompt.tokens:>9,} {cached:>6}  ")
            line += _bar(prompt.parts, parts, window.peak.tokens)
            out.print(
                line.append(f" {breaks.get(prompt.call, '')}".rstrip(), "red"), soft_wrap=True
            )


def _bar(sizes: Counter[Part], parts: list[Part], peak: int) -> Text:
    bar, so_far = Text(), 0
    for part, (block, style) in zip(parts, _BLOCKS, strict=False):
        so_far += sizes[part]
        bar.append(block * (round(so_far * BAR_WIDTH / max(peak, 1)) - len(bar)), style)
    block, style = _BLOCKS[-1]
    return bar.append(block * (round(sizes.total() * BAR_WIDTH / max(peak, 1)) - len(bar)), style)


def _print_lines(lines: Sequence[str]) -> None:
    for line in lines:
        text = Text(escaped(line))
        for part in text.wrap(out, out.width - 3) if out.is_terminal else [text]:
            out.print(Text("  ") + part, soft_wrap=True)


def runs_as_json(runs: Runs) -> dict[str, Any]:
    outcomes = runs.outcomes and {
        "failed": len(runs.outcomes.failed),
        "succeeded": len(runs.outcomes.succeeded),
        "contrasts": [
            {**each.trait._asdict(), **_fields(each, "trait", "example")}
            for each in runs.outcomes.contrasts
        ],
    }
    return {"outcomes": outcomes, "windows": [window_as_json(*each) for each in runs.windows]}


def window_as_json(run: Run, window: Window) -> dict[str, Any]:
    def parts(sizes: Counter[Part]) -> list[dict[str, Any]]:
        return [{**part._asdict(), "tokens": tokens} for part, tokens in sizes.most_common()]

    return {
        "run": run.id,
        "is_counted": window.is_counted,
        "calls": [_fields(each) | {"parts": parts(each.parts)} for each in window.prompts],
        "results": [
            _fields(each)
            | {
                "step": each.step.number,
                "tool": each.step.tool,
                "span_id": each.step.node.span.span_id,
            }
            for each in window.results[:20]
        ],
        "breaks": [_fields(each) for each in window.breaks],
    }


def steps_as_json(steps: Sequence[RunStep]) -> list[dict[str, Any]]:
    return [_fields(step) for step in steps]


def _fields(value: Any, *without: str) -> dict[str, Any]:
    """A node is given by its ids."""
    fields = {key: item for key, item in vars(value).items() if key not in without}
    if node := fields.pop("node", None):
        fields |= {"trace_id": node.span.trace_id, "span_id": node.span.span_id}
    return fields
