"""LangSmith runs: from the SDK, the API and exports, and logs of `post` and `patch` operations."""

from collections.abc import Iterator
from typing import Any

from midfold.files.problems import Record, Skip, each
from midfold.traces.readers import ids
from midfold.traces.readers.build import Resource, build_span, event, limited
from midfold.traces.readers.conventions import Meaning, kind_named
from midfold.traces.readers.fields import Fields
from midfold.traces.readers.literals import structured
from midfold.traces.readers.times import instant
from midfold.traces.readers.values import (
    as_record,
    first,
    flattened,
    objects_in,
    other_fields,
    to_text,
)
from midfold.traces.span import Span

MAX_WAITING = 5_000  # runs of which one half has been read

_MODEL = (
    "metadata.ls_model_name",
    "langsmith.invocation_params.model",
    "langsmith.invocation_params.model_name",
)


def matches(record: Record) -> bool:
    fields = Fields(record)
    is_update = record.get("operation") == "patch"
    return fields.has("id", "runid") and (fields.has("runtype", "dottedorder") or is_update)


class PendingRuns:
    """Joins the two halves of a run, which may be lines apart and in either order."""

    def __init__(self) -> None:
        self._waiting: dict[str, Record] = {}

    def read(self, record: Record, skip: Skip) -> Iterator[Span]:
        fields = Fields(record)
        is_half = "operation" in record or not (fields.get("endtime") and fields.get("runtype"))
        key = str(fields.get("id", "runid"))
        if key in self._waiting:
            yield from _read_tree(_joined(self._waiting.pop(key), record), skip)
        elif not is_half:
            yield from _read_tree(record, skip)
        else:
            self._waiting[key] = record
            if len(self._waiting) > MAX_WAITING:
                yield from _read_tree(self._waiting.pop(next(iter(self._waiting))), skip)

    def finish(self, skip: Skip) -> Iterator[Span]:
        while self._waiting:
            yield from _read_tree(self._waiting.pop(next(iter(self._waiting))), skip)


def _joined(earlier: Record, later: Record) -> Record:
    post, patch = (later, earlier) if earlier.get("operation") == "patch" else (earlier, later)
    extra = flattened(as_record(post.get("extra"))) | flattened(as_record(patch.get("extra")))
    return post | {key: value for key, value in patch.items() if value} | {"extra": extra}


def _read_tree(root: Record, skip: Skip) -> Iterator[Span]:
    family = [root]
    for run in family:  # It grows as children are found.
        children = run.get("child_runs")
        for child in children if isinstance(children, list) else ():
            if isinstance(child, dict):
                lineage = {"trace_id": _trace_id(Fields(run)), "parent_run_id": run.get("id")}
                family.append(child | {k: v for k, v in lineage.items() if not child.get(k)})
    return each(family, _span, skip)


def _span(run: Record) -> Span:
    fields = Fields(run)
    for bookkeeping in ("operation", "childruns"):
        fields.take(bookkeeping)
    kind = kind_named(fields.take("runtype"))
    error, outputs = fields.take("error"), structured(fields.take("outputs"))
    extra = flattened(as_record(structured(fields.take("extra"))))
    attributes = flattened(as_record(fields.take("metadata", "custommetadata")), "metadata.") | {
        key if key.startswith("metadata.") else f"langsmith.{key}": value
        for key, value in extra.items()
    }
    # A chain repeats its children's model and the sum of their tokens.
    is_call = kind in ("llm", "embedding")
    return build_span(
        trace_id=ids.trace_id(_trace_id(fields)),
        span_id=ids.span_id(fields.take("id", "runid")),
        parent_id=ids.span_id(_parent_id(fields)),
        name=fields.take("name"),
        start_ns=instant(fields.take("starttime")),
        end_ns=instant(fields.take("endtime")),
        is_error=bool(error) or fields.get("status") == "error",
        message=error,
        events=[_event(item) for item in limited(structured(fields.take("events")))],
        resource=_project(fields, attributes),
        stated=Meaning(
            kind,
            _model(attributes, outputs) if is_call else None,
            input=to_text(structured(fields.take("inputs")) or None),
            output=to_text(outputs or None),
        ),
        attributes=fields.rest("langsmith.") | attributes,
    )


def _lineage(fields: Fields) -> list[str]:
    """The ids from the root down to the run. Each step of a dotted order is a time, Z, an id."""
    steps = str(fields.get("dottedorder") or "").split(".")
    return [step.partition("Z")[2] for step in steps if "Z" in step]


def _trace_id(fields: Fields) -> Any:
    return fields.take("traceid") or next(iter(_lineage(fields)), fields.get("parentrunid", "id"))


def _parent_id(fields: Fields) -> Any:
    return fields.take("parentrunid") or next(reversed(_lineage(fields)[:-1]), None)


def _project(fields: Fields, attributes: Record) -> Resource:
    keys = ("metadata.LANGSMITH_PROJECT", "metadata.LANGCHAIN_PROJECT")
    name = fields.get("sessionname") or first(attributes, keys)
    return Resource.of({"service.name": name} if name else {})


def _event(item: Record) -> Record:
    return event(item.get("name"), instant(item.get("time")), other_fields(item, ("name", "time")))


def _model(attributes: Record, outputs: Any) -> str | None:
    replied = (first(each, ("model_name", "model")) for each in objects_in(outputs))
    name = first(attributes, _MODEL) or next(filter(None, replied), None)
    return to_text(name) if isinstance(name, str) else None
