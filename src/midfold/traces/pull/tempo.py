"""Tempo's HTTP API: a search for ids, then each trace by its id."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, Field

from midfold.files.problems import Skip
from midfold.traces.pull.options import PullOptions
from midfold.traces.pull.server import Server
from midfold.traces.pull.sweep import sweep
from midfold.traces.readers.times import SECOND

PROBE = "/api/search"
PAGE = 1000


class _Trace(BaseModel):
    id: str = Field(alias="traceID")


class _Found(BaseModel):
    traces: list[_Trace] | None = None


def documents(server: Server, options: PullOptions, skip: Skip) -> Iterator[Any]:
    service = json.dumps(options.only, ensure_ascii=False)
    traceql = f"{{ resource.service.name = {service} }}" if options.only else "{}"
    for trace_id in sweep(
        [partial(_search, server, traceql)], options.bounds(), SECOND, PAGE, skip
    ):
        path = f"/api/traces/{quote(trace_id, safe='')}"
        reply = server.request(path)
        if reply.status in (404, 413, 422):  # It expired after the search, or is over a limit.
            skip(str(server.refusal(path, reply)).rstrip("."))
        else:
            yield server.content(path, reply)


def _search(server: Server, traceql: str, since: int, until: int, limit: int) -> dict[str, str]:
    params = {"q": traceql, "start": since // SECOND, "end": until // SECOND, "limit": limit}
    return {trace.id: trace.id for trace in server.get(_Found, PROBE, params).traces or ()}
