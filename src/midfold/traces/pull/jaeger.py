"""Jaeger's query service: the JSON API of its UI, or API v3 where that is gone."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from midfold.files.problems import Record, Skip
from midfold.traces.pull.options import PullOptions, rfc3339
from midfold.traces.pull.server import PullError, Server
from midfold.traces.pull.sweep import sweep
from midfold.traces.readers.times import MICROSECOND

PROBE = "/api/services"
PROBE_V3 = "/api/v3/services"
PAGE = 200


class _Services(BaseModel):
    names: list[str] | None = Field(validation_alias=AliasChoices("data", "services"))


class _Found(BaseModel):
    data: list[Record] | None


def documents(server: Server, options: PullOptions, skip: Skip) -> Iterator[Any]:
    searches = [partial(_search, server, name) for name in _services(server, PROBE, options.only)]
    return sweep(searches, options.bounds(), MICROSECOND, PAGE, skip)


def documents_v3(server: Server, options: PullOptions, skip: Skip) -> Iterator[Any]:
    services = _services(server, PROBE_V3, options.only)
    searches = [partial(_search_v3, server, name) for name in services]
    return sweep(searches, options.bounds(), MICROSECOND, PAGE, skip)


def _services(server: Server, path: str, only: str | None) -> list[str]:
    names = server.get(_Services, path).names or []
    if only and only not in names:
        raise PullError(f"{server.base} has no service {only!r}. It has: {', '.join(names[:20])}.")
    return [only] if only else names


def _search(server: Server, service: str, since: int, until: int, limit: int) -> Record:
    params = {"start": since // MICROSECOND, "end": until // MICROSECOND, "limit": limit}
    page = server.get(_Found, "/api/traces", {"service": service, **params})
    return {trace["traceID"]: trace for trace in page.data or ()}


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
