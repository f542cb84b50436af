"""Phoenix's REST API."""

import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from midfold.traces.pull.query import Query, rfc3339
from midfold.traces.pull.server import PullError, Server
from midfold.traces.readers.problems import Record, Skip

PROBE = "/v1/projects"
PAGE = 500


def documents(server: Server, query: Query, skip: Skip) -> Iterator[Any]:
    if key := os.environ.get("PHOENIX_API_KEY"):
        server.authorize(f"Bearer {key}")
    params = {
        "limit": PAGE,
        "start_time": rfc3339(query.since_ns),
        "end_time": rfc3339(query.until_ns),
    }
    for project in _projects(server, query.only):
        path = f"/v1/projects/{quote(project['id'], safe='=')}/spans"
        for page in server.pages(path, params, _cursor):
            # Phoenix keeps no resource, and a project is the nearest thing to a service.
            yield [span | {"service": project["name"]} for span in page["data"]]


def _projects(server: Server, only: str | None) -> list[Record]:
    projects = [item for page in server.pages(PROBE, {}, _cursor) for item in page["data"]]
    chosen = [item for item in projects if only in (None, item["name"], item["id"])]
    if only and not chosen:
        names = ", ".join(item["name"] for item in projects[:20])
        raise PullError(f"{server.base} has no project {only!r}. It has: {names}.")
    return chosen


def _cursor(page: Record) -> Any:
    return page.get("next_cursor")
