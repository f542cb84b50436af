"""Langfuse's public API: observations v2, or whole traces from a server that predates it."""

import os
from collections.abc import Iterator
from itertools import count
from typing import Any
from urllib.parse import quote

from pydantic import AliasPath, BaseModel, Field

from midfold.files.problems import Record, Skip
from midfold.traces.pull.options import PullOptions, rfc3339
from midfold.traces.pull.server import Page, PullError, Server
from midfold.traces.readers.values import as_record, to_text

PROBE = "/api/public/health"
PAGE = 500
TRACES_PAGE = 50

_OBSERVATIONS = "/api/public/v2/observations"
_TRACES = "/api/public/traces"
_FIELDS = "core,basic,time,io,metadata,model,usage,prompt,metrics,trace_context"
_CUT_AT = 200  # characters of a metadata value, unless its key is asked for by name


class _Trace(BaseModel):
    id: str


class _Traces(BaseModel):
    data: list[_Trace]
    pages: int = Field(validation_alias=AliasPath("meta", "totalPages"))


def documents(server: Server, options: PullOptions, skip: Skip) -> Iterator[Any]:
    if options.only:
        raise PullError("A Langfuse key belongs to one project, so leave out --project.")
    if secret := os.environ.get("LANGFUSE_SECRET_KEY"):
        server.log_in(os.environ.get("LANGFUSE_PUBLIC_KEY", "").strip(), secret.strip())
    # The end is fixed now, so that pages do not shift as new traces arrive.
    since, until = rfc3339(options.since_ns), rfc3339(options.bounds()[1])
    if server.request(_OBSERVATIONS, {"limit": 1}).status in (400, 404, 405, 501):
        return _traces(server, {"fromTimestamp": since, "toTimestamp": until})
    return _observations(server, {"fromStartTime": since, "toStartTime": until})


def _observations(server: Server, params: Record) -> Iterator[Any]:
    params |= {"fields": _FIELDS, "limit": PAGE}
    long_keys: set[str] = set()
    cursor = None
    for page in server.pages(Page[Any], _OBSERVATIONS, params):
        if not (found := _long_keys(page)) <= long_keys:
            long_keys |= found
            params["expandMetadata"] = ",".join(sorted(long_keys))  # for the later pages too
            page = server.get(Page[Any], _OBSERVATIONS, params | {"cursor": cursor})
        yield page.data
        cursor = page.cursor


def _long_keys(page: Page[Any]) -> set[str]:
    return {
        key
        for observation in page.data
        for key, value in as_record(observation.get("metadata")).items()
        if len(to_text(value) or "") >= _CUT_AT
    }


def _traces(server: Server, params: Record) -> Iterator[Any]:
    for number in count(1):
        page = server.get(_Traces, _TRACES, params | {"page": number, "limit": TRACES_PAGE})
        for trace in page.data:
            path = f"{_TRACES}/{quote(trace.id, safe='')}"
            yield server.content(path, server.request(path))
        if not page.data or number >= page.pages:
            return
