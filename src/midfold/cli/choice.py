"""The options by which `scan`, `ask` and `chat` choose traces, and a baseline to compare with."""

from dataclasses import dataclass
from typing import Annotated

import typer

from midfold.cli.import_ import progress_bar, time_named
from midfold.cli.output import warn
from midfold.errors import MidfoldError
from midfold.traces.analysis.changes.choice import Choice
from midfold.traces.store.span_store import SpanStore

Baseline = Annotated[
    list[str] | None,
    typer.Option("--baseline", metavar="PATH", help="Import this healthy capture, and compare."),
]
Where = Annotated[
    str | None,
    typer.Option(
        "--where",
        metavar="SQL",
        help="Only traces with a span that meets this. The others are the default baseline.",
    ),
]
BaselineWhere = Annotated[
    str | None,
    typer.Option(
        "--baseline-where", metavar="SQL", help="Compare with traces with a span that meets this."
    ),
]
Since = Annotated[
    int | None,
    typer.Option(
        "--since",
        parser=time_named,
        metavar="TIME",
        help="Only traces that start then or later: 90min, 2026-01-31T10:00.",
    ),
]
Until = Annotated[
    int | None,
    typer.Option("--until", parser=time_named, metavar="TIME", help="Only traces before then."),
]


@dataclass(frozen=True)
class TraceOptions:
    paths: list[str] | None = None
    baseline: list[str] | None = None
    where: str | None = None
    baseline_where: str | None = None
    since_ns: int | None = None
    until_ns: int | None = None

    @property
    def only_adds_traces(self) -> bool:
        return self == TraceOptions(self.paths)

    def imported(self, store: SpanStore) -> Choice:
        return Choice(
            trace_ids=_imported(store, self.paths),
            where=self.where,
            since_ns=self.since_ns,
            until_ns=self.until_ns,
            baseline_ids=_imported(store, self.baseline),
            baseline_where=self.baseline_where,
        )


def _imported(store: SpanStore, paths: list[str] | None) -> set[str] | None:
    if not paths:
        return None
    from midfold.traces.importing import import_paths

    with progress_bar() as progress:
        trace_ids = import_paths(store, paths, warn, progress).trace_ids
    if not trace_ids:
        raise MidfoldError(
            f"There are logs but no spans in {', '.join(paths)}. The logs are stored. Name their "
            "spans too, as by giving the folder: an option takes one path."
        )
    return trace_ids
