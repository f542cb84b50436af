"""The results as plain tables."""

import io
from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Console
from rich.table import Table

from midfold.evals.outcomes import percent
from midfold.evals.reports.scores import Results, Scores


def render_text(results: Results) -> str:
    parts = list(_probes(results)) if results.scores else []
    if results.replays:
        header, *rows = results.replay_rows()
        parts += [results.replay_setting, _table(header[1:], rows)]
    return "\n\n".join(filter(None, [*parts, "\n".join(results.notes)]))


def _probes(results: Results) -> Iterator[str]:
    sweep = [f"N={turns}" for turns in results.sweep]
    header = ["score", "95% interval", *sweep, "decays at", "tokens", "cache"]
    yield f"{results.mode}\n{results.setting}"
    yield _table(header, map(_curve, results.scores))
    for groups in results.groupings.values():
        rows = ([name, *(f"{t.passed}/{t.probes}" for t in by.values())] for name, by in groups)
        yield _table(list(groups[0][1]), rows)


def _curve(scores: Scores) -> list[str]:
    overall = scores.overall
    return [
        scores.strategy,
        percent(overall.score),
        "–".join(f"{bound:.0f}" for bound in overall.interval),
        *(f"{tally.passed}/{tally.probes}" for tally in scores.by_turn.values()),
        str(scores.decays_at or "–"),
        f"{overall.tokens:,}",
        percent(overall.cache_share),
    ]


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    table = Table(
        "strategy", box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False
    )
    for name in header:
        table.add_column(name, justify="right")
    for row in rows:
        table.add_row(*row)
    text = io.StringIO()
    Console(file=text, width=10_000, markup=False, emoji=False, color_system=None).print(table)
    return text.getvalue().rstrip()
