"""Long-term memory: browsing, searching and forgetting it."""

from collections.abc import Sequence
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from midfold.memory import Entry
from midfold.server.api.endpoint import number, one_of, required
from midfold.server.api.resources import Resources

ENTRIES_PAGE = 50
MAX_HITS = 500


def entries(shared: Resources, request: Request) -> dict[str, Any]:
    """The best matches of `q`, or else the newest entries. `more` adds so many pages."""
    kind = one_of(request, "kind", ("all", "note", "finding", "message"))
    end = (1 + number(request, "more")) * ENTRIES_PAGE
    found: Sequence[Entry]
    if query := request.query_params.get("q", "").strip():
        found = [
            hit for hit in shared.memory().search(query, MAX_HITS) if kind in ("all", hit.kind)
        ]
    else:
        found = shared.memory().entries(None if kind == "all" else kind, limit=end + 1)
    entries = [entry.to_json() for entry in found[:end]]
    return {"entries": entries, "has_more": len(found) > end}


def forget(shared: Resources, request: Request) -> dict[str, int]:
    if not (entry := shared.memory().get(required(request, "id"))):
        raise HTTPException(404, "Memory holds no entry with that id.")
    return {"forgotten": shared.memory().forget(entry.id)}
