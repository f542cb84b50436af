"""Long-term memory: browsing, searching and forgetting it."""

from collections.abc import Sequence
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from midfold.memory import Entry
from midfold.server.api.endpoint import json_route, number, one_of, required
from midfold.server.api.resources import Resources

ENTRIES_PAGE = 50
MAX_HITS = 500


class Memories:
    def __init__(self, resources: Resources) -> None:
        self._memory = resources.memory
        self.routes = [
            json_route("GET", "/memory", self.entries),
            json_route("DELETE", "/memory", self.forget),
        ]

    def entries(self, request: Request) -> dict[str, Any]:
        """The best matches of `q`, or else the newest entries. `more` adds so many pages."""
        kind = one_of(request, "kind", ("all", "note", "finding", "message"))
        end = (1 + number(request, "more")) * ENTRIES_PAGE
        found: Sequence[Entry]
        if query := request.query_params.get("q", "").strip():
            found = [
                hit for hit in self._memory().search(query, MAX_HITS) if kind in ("all", hit.kind)
            ]
        else:
            found = self._memory().entries(None if kind == "all" else kind, limit=end + 1)
        entries = [entry.to_json() for entry in found[:end]]
        return {"entries": entries, "has_more": len(found) > end}

    def forget(self, request: Request) -> dict[str, int]:
        if not (entry := self._memory().get(required(request, "id"))):
            raise HTTPException(404, "Memory holds no entry with that id.")
        return {"forgotten": self._memory().forget(entry.id)}
