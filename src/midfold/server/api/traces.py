"""The list of traces, what scan finds in them, one trace's waterfall, and one span."""

import threading
from contextlib import suppress
from typing import Any

import orjson
from starlette.exceptions import HTTPException
from starlette.requests import Request

from midfold.errors import MidfoldError
from midfold.server.api.dialogue import messages_in, readable
from midfold.server.api.endpoint import json_route, number, one_of, required
from midfold.server.api.resources import Resources
from midfold.traces.analysis import Finding, Survey
from midfold.traces.analysis.errors import cascades
from midfold.traces.analysis.lookup import Target, load_tree, resolve
from midfold.traces.analysis.timing import critical_path, self_time
from midfold.traces.span import Span
from midfold.traces.store.base import Selection, Totals

Json = dict[str, Any]

TRACES_PAGE = 100
MOST_FINDINGS = 200
MOST_SERVICES = 200
SHORTEST_ID = 6


class Traces:
    def __init__(self, resources: Resources) -> None:
        self._resources, self._store = resources, resources.spans
        self._scanning = threading.Lock()
        self._scanned: tuple[Totals, list[Finding], str | None] | None = None
        self.routes = [
            json_route("GET", "/totals", lambda request: self._store.totals()),
            json_route("GET", "/services", self.services),
            json_route("GET", "/findings", self.findings),
            json_route("GET", "/traces", self.traces),
            json_route("GET", "/trace", self.trace),
            json_route("GET", "/span", self.span),
            json_route("GET", "/resolve", self.resolve),
        ]

    def services(self, request: Request) -> list[str]:
        groups = self._store.groups("service", limit=MOST_SERVICES)
        return sorted(group.value for group in groups if group.value)

    def findings(self, request: Request) -> Json:
        with self._scanning:
            if not self._scanned or self._scanned[0] != self._store.totals():
                survey = Survey(self._store)
                self._scanned = survey.totals, survey.findings, survey.caveat
            _, findings, caveat = self._scanned
        shown = findings[:MOST_FINDINGS]
        seen = self._resources.memory().seen(finding.signature for finding in shown)
        rows = [
            {
                "kind": finding.kind,
                "title": finding.title,
                "detail": finding.detail,
                "trace": finding.trace_ids[0],
                "span": finding.span_ids[0],
                "seen": entry.mark if (entry := seen.get(finding.signature)) else None,
            }
            for finding in shown
        ]
        return {"findings": rows, "total": len(findings), "caveat": caveat}

    def traces(self, request: Request) -> Json:
        selection = self._selection(request)
        order = one_of(request, "order", ("newest", "earliest", "slowest", "most_tokens"))
        page = self._store.traces(
            selection, order=order, limit=TRACES_PAGE, offset=number(request, "offset")
        )
        return {"traces": page, "total": self._store.totals(selection).traces}

    def trace(self, request: Request) -> Json:
        """Spans come depth first. Times count from the trace's start, to stay exact as doubles."""
        tree = load_tree(self._store, required(request, "id"))
        start_ns, path = tree.start_ns, critical_path(tree)
        origins = {cascade.origin for cascade in cascades(tree)}
        spans = [
            {
                "id": node.span.span_id,
                "name": node.span.name,
                "service": node.span.service,
                "kind": node.span.kind,
                "depth": node.depth,
                "start": node.start_ns - start_ns,
                "duration": node.duration_ns,
                "own": self_time(node),
                "isCritical": node in path,
                "isError": node.span.is_error,
                "isOrigin": node in origins,
                "marks": node.marks,
            }
            for node in tree.nodes
        ]
        name = tree.root.span.name
        return {"name": name, "start_ns": start_ns, "duration": tree.duration_ns, "spans": spans}

    def span(self, request: Request) -> list[Json]:
        """Each record with this id. Zipkin gives a call's two sides one id."""
        selection = Selection([required(request, "trace")], [required(request, "id")])
        if not (records := self._store.find(selection)):
            raise HTTPException(404, "This trace has no span with that id.")
        return [_record(span) for span in records]

    def resolve(self, request: Request) -> Target:
        """Span ids may repeat between traces, so the trace that is `near` is tried first."""
        id = required(request, "id")
        if near := request.query_params.get("near"):
            with suppress(MidfoldError):
                return resolve(self._store.within([near]), id, prefer="span")
        return resolve(self._store, id, prefer="span")

    def _selection(self, request: Request) -> Selection:
        given = request.query_params
        text = given.get("q", "").strip() or None
        is_id = bool(
            text
            and len(text) >= SHORTEST_ID
            and self._store.totals(Selection(id_prefix=text)).spans
        )
        return Selection(
            id_prefix=text if is_id else None,
            text=None if is_id else text,
            service=given.get("service") or None,
            errors_only=bool(given.get("errors")),
            min_duration_ns=number(request, "slower") * 1_000_000 or None,
        )


def _record(span: Span) -> Json:
    events = [
        {
            "name": event.get("name"),
            "after": event["time_ns"] - span.start_ns if event.get("time_ns") else None,
            "attributes": _pairs(event.get("attributes") or {}),
        }
        for event in orjson.loads(span.events)
    ]
    return {
        **span._asdict(),
        "input": span.input and readable(span.input),
        "output": span.output and readable(span.output),
        "sent": messages_in(span.input),
        "received": messages_in(span.output),
        "attributes": _pairs(orjson.loads(span.attributes)),
        "resource": _pairs(orjson.loads(span.resource)),
        "events": events,
    }


def _pairs(attributes: Json) -> list[tuple[str, str]]:
    return [(key, readable(value)) for key, value in attributes.items()]
