"""Jaeger's query service: the JSON API of its UI, or API v3 where that is gone."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from midfold.traces.pull.query import Query, rfc3339
from midfold.traces.pull.server import PullError, Server
from midfold.traces.pull.sweep import sweep
from midfold.traces.readers.problems import Record, Skip
from midfold.traces.readers.times import MICROSECOND

PROBE = "/api/services"
PROBE_V3 = "/api/v3/services"
PAGE = 200


def documents(server: Server, query: Query, skip: Skip) -> Iterator[Any]:
    services = _chosen(server, server.get(PROBE)["data"], query.only)
    searches = [partial(_search, server, service) for service in services]
    return sweep(searches, query.bounds(), MICROSECOND, PAGE, skip)


def documents_v3(server: Server, query: Query, skip: Skip) -> Iterator[Any]:
    services = _chosen(server, server.get(PROBE_V3).get("services"), query.only)
    searches = [partial(_search_v3, server, service) for service in services]
    return sweep(searches, query.bounds(), MICROSECOND, PAGE, skip)


def _chosen(server: Server, services: list[str] | None, only: str | None) -> list[str]:
    services = services or []
    if only and only not in services:
        raise PullError(
            f"{server.base} has no service {only!r}. It has: {', '.join(services[:20])}."
        )
    return [only] if only else services


def _search(server: Server, service: str, since: int, until: int, limit: int) -> Record:
    params = {"start": since // MICROSECOND, "end": until // MICROSECOND, "limit": limit}
    page = server.get("/api/traces", {"service": service, **params})
    return {trace["traceID"]: trace for trace in page["data"] or ()}


def _search_v3(server: Server, service: str, since: int, until: int, limit: int) -> Record:
    path = "/api/v3/traces"
    params = {
        "query.serviceName": service,
        "query.startTimeMin": rfc3339(since),
        "query.startTimeMax": rfc3339(until),
        "query.searchDepth": limit,
    }
    reply = server.request(path, params)
    if reply.status == 404:  # Its way to say that nothing matched.
        return {}
    traces: dict[str, list[Record]] = {}
    for batch in server.content(path, reply)["result"].get("resourceSpans", ()):
        for group in batch.get("scopeSpans", ()):
            for span in group.get("spans", ()):
                alone = batch | {"scopeSpans": [group | {"spans": [span]}]}
                traces.setdefault(span["traceId"], []).append(alone)
    return traces
