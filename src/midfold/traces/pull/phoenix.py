"""Phoenix's REST API."""

import os
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel

from midfold.files.problems import Record, Skip
from midfold.traces.pull.options import PullOptions, rfc3339
from midfold.traces.pull.server import Page, PullError, Server

PROBE = "/v1/projects"
PAGE = 500


class _Project(BaseModel):
    id: str
    name: str


def documents(server: Server, options: PullOptions, skip: Skip) -> Iterator[Any]:
    if key := os.environ.get("PHOENIX_API_KEY"):
        server.authorize(f"Bearer {key}")
    params = {
        "limit": PAGE,
        "start_time": rfc3339(options.since_ns),
        "end_time": rfc3339(options.until_ns),
    }
    for project in _projects(server, options.only):
        path = f"/v1/projects/{quote(project.id, safe='=')}/spans"
        for page in server.pages(Page[Record], path, params):
            # Phoenix keeps no resource, and a project is the nearest thing to a service.
            yield [span | {"service": project.name} for span in page.data]


def _projects(server: Server, only: str | None) -> list[_Project]:
    projects = [item for page in server.pages(Page[_Project], PROBE, {}) for item in page.data]
    chosen = [item for item in projects if only in (None, item.name, item.id)]
    if only and not chosen:
        names = ", ".join(item.name for item in projects[:20])
        raise PullError(f"{server.base} has no project {only!r}. It has: {names}.")
    return chosen
