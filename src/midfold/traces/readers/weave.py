"""W&B Weave: calls from its API and its exports."""

import re
from collections.abc import Iterator

from midfold.files.problems import Record, Skip
from midfold.traces.readers import flat
from midfold.traces.readers.fields import Fields
from midfold.traces.readers.usage import usage_attributes
from midfold.traces.readers.values import as_record, flattened
from midfold.traces.span import Span

_OP = re.compile(r"weave(?:-trace-internal)?:///.*/op/([^:]+)(?::.*)?")


def matches(record: Record) -> bool:
    fields = Fields(record)
    return fields.has("opname") and fields.has("traceid") and fields.has("startedat")


def read(record: Record, skip: Skip) -> Iterator[Span]:
    return flat.read(record, skip, _flat)


def _flat(call: Record) -> Record:
    fields = Fields(call)
    op = str(fields.get("opname") or "")
    attributes = flattened(fields.take_object("attributes"))
    inputs, output = fields.take_value("inputs"), fields.take_value("output")
    reply, summary = as_record(output), fields.take_object("summary")
    # Every call's summary adds up those under it, so only a reply shows a call to be a model's.
    kind = attributes.get("weave.kind") or ("llm" if reply.keys() >= {"usage", "model"} else None)
    by_model = as_record(summary.get("usage")) if kind == "llm" else {}
    model, usage = next(iter(by_model.items()), (None, {}))
    return {
        "trace_id": fields.take("traceid"),
        "span_id": fields.take("id"),
        "parent_id": fields.take("parentid"),
        "name": fields.take("displayname") or _OP.sub(r"\1", op),
        "service": fields.take("projectid"),
        "kind": kind,
        "start_time": fields.take("startedat"),
        "end_time": fields.take("endedat"),
        "exception": fields.take("exception"),
        "model": (reply.get("model") or model) if kind == "llm" else None,
        "input": inputs,
        "output": output,
        "session.id": fields.take("threadid"),
        "attributes": fields.rest("weave.")
        | flattened(summary, "weave.summary.")
        | attributes
        | (usage_attributes(as_record(reply.get("usage")) or usage) if kind == "llm" else {}),
    }
