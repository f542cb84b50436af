"""Langfuse's public API: observations v2, or whole traces from a server that predates it."""

import os
from collections.abc import Iterator
from itertools import count
from typing import Any
from urllib.parse import quote

from midfold.traces.pull.query import Query, rfc3339
from midfold.traces.pull.server import PullError, Server
from midfold.traces.readers.problems import Record, Skip
from midfold.traces.readers.values import as_record, to_text

PROBE = "/api/public/health"
PAGE = 500
TRACES_PAGE = 50

_OBSERVATIONS = "/api/public/v2/observations"
_TRACES = "/api/public/traces"
_FIELDS = "core,basic,time,io,metadata,model,usage,prompt,metrics,trace_context"
_CUT_AT = 200  # characters of a metadata value, unless its key is asked for by name


def documents(server: Server, query: Query, skip: Skip) -> Iterator[Any]:
    if query.only:
        raise PullError("A Langfuse key belongs to one project, so leave out --project.")
    if secret := os.environ.get("LANGFUSE_SECRET_KEY"):
        server.log_in(os.environ.get("LANGFUSE_PUBLIC_KEY", "").strip(), secret.strip())
    # The end is fixed now, so that pages do not shift as new traces arrive.
    since, until = rfc3339(query.since_ns), rfc3339(query.bounds()[1])
    if server.request(_OBSERVATIONS, {"limit": 1}).status in (400, 404, 405, 501):
        return _traces(server, {"fromTimestamp": since, "toTimestamp": until})
    return _observations(server, {"fromStartTime": since, "toStartTime": until})


def _observations(server: Server, params: Record) -> Iterator[Any]:
    params |= {"fields": _FIELDS, "limit": PAGE}
    long_keys: set[str] = set()
    cursor = None
    for page in server.pages(_OBSERVATIONS, params, _cursor):
        if not (found := _long_keys(page)) <= long_keys:
            long_keys |= found
            params["expandMetadata"] = ",".join(sorted(long_keys))  # for the later pages too
            page = server.get(_OBSERVATIONS, params | {"cursor": cursor})
        yield page["data"]
        cursor = _cursor(page)


def _cursor(page: Record) -> Any:
    return (page.get("meta") or {}).get("cursor")


def _long_keys(page: Record) -> set[str]:
    return {
        key
        for observation in page["data"]
        for key, value in as_record(observation.get("metadata")).items()
        if len(to_text(value) or "") >= _CUT_AT
    }


def _traces(server: Server, params: Record) -> Iterator[Any]:
    for number in count(1):
        page = server.get(_TRACES, params | {"page": number, "limit": TRACES_PAGE})
        for trace in page["data"]:
            yield server.get(f"{_TRACES}/{quote(trace['id'], safe='')}")
        if not page["data"] or number >= page["meta"]["totalPages"]:
            return
