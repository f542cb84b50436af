"""Writes labels, beside the text that they are about, as JSON Lines or CSV."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from midfold.errors import MidfoldError
from midfold.traces.store.base import Annotation, Selection
from midfold.traces.store.span_store import SpanStore

FORMATS = (".jsonl", ".csv")
COLUMNS = (*Annotation._fields[:5], "labelled_by_model", "instruction", "input", "output")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def export(store: SpanStore, name: str, file: Path) -> int:
    """Returns the number of rows. Variations, NAME.1 to NAME.N, are a row each."""
    everything = store.annotations()
    labels = [label for label in everything if label.name.partition(".")[0] == name]
    if not labels:
        known = sorted({label.name.partition(".")[0] for label in everything})
        raise MidfoldError(f"No label is named {name!r}. There are: {', '.join(known) or 'none'}.")
    rows = list(_rows(store, labels))  # A failure here leaves an earlier export as it was.
    with file.open("w", encoding="utf-8", newline="") as stream:
        if file.suffix.lower() == ".csv":
            _write_csv(stream, rows)
        else:
            stream.writelines(json.dumps(row) + "\n" for row in rows)
    return len(rows)


def _rows(store: SpanStore, labels: list[Annotation]) -> Iterator[dict[str, Any]]:
    """A trace's input and output are those of its earliest span that has either."""
    wanted = {(label.trace_id, label.span_id) for label in labels}
    said: dict[tuple[str, str | None], tuple[int, str | None, str | None]] = {}
    for span in store.stream(Selection(trace_ids={label.trace_id for label in labels})):
        for key in wanted.intersection([(span.trace_id, span.span_id), (span.trace_id, None)]):
            if (span.input or span.output) and (key not in said or span.start_ns < said[key][0]):
                said[key] = span.start_ns, span.input, span.output
    for label in sorted(labels, key=lambda it: (it.trace_id, it.span_id or "", it.name)):
        _, *texts = said.get((label.trace_id, label.span_id), (0, None, None))
        yield dict(zip(COLUMNS, (*label, *texts), strict=True))


def _write_csv(stream: TextIO, rows: Iterable[dict[str, Any]]) -> None:
    writer = csv.writer(stream)
    writer.writerow(COLUMNS)
    writer.writerows(map(_inert, row.values()) for row in rows)


def _inert(value: Any) -> Any:
    """A spreadsheet shows text that starts with an apostrophe, where it would run a formula."""
    is_formula = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if is_formula else value
