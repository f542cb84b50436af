"""The routes behind the page. They are private, and may change in any release."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial

from starlette.routing import Mount, Route

from midfold.server.api import conversations, imports, listing, memory, runs, traces
from midfold.server.api.chat import Chat
from midfold.server.api.endpoint import json_route
from midfold.server.api.findings import Findings
from midfold.server.api.resources import ModelOpener, Resources
from midfold.traces.store.span_store import SpanStore


class Api:
    def __init__(self, spans: SpanStore, open_model: ModelOpener) -> None:
        self._resources = resources = Resources(spans, open_model)
        self._chat = chat = Chat(resources)
        scan = Findings(resources)
        routes = [
            json_route("GET", "/totals", listing.totals, spans),
            json_route("GET", "/services", listing.services, spans),
            json_route("GET", "/traces", listing.traces, spans),
            json_route("GET", "/timeline", listing.timeline, spans),
            json_route("GET", "/findings", scan.findings),
            json_route("GET", "/changes", scan.changes),
            json_route("GET", "/logs", scan.logs),
            json_route("GET", "/trace", traces.trace, spans),
            json_route("GET", "/matches", traces.matches, spans),
            json_route("GET", "/span", traces.span, spans),
            json_route("GET", "/resolve", traces.locate, spans),
            json_route("GET", "/run", runs.run, spans),
            json_route("POST", "/demo", imports.demo, spans),
            Route("/import", partial(imports.upload, spans), methods=["POST"]),
            Route("/ask", chat.ask, methods=["POST"]),
            Route("/follow", chat.follow),
            Route("/stop", chat.stop, methods=["POST"]),
            json_route("GET", "/conversations", conversations.saved, resources),
            json_route("GET", "/conversation", conversations.read, resources),
            json_route("DELETE", "/conversation", conversations.delete, resources),
            json_route("GET", "/fold", conversations.fold, resources),
            json_route("GET", "/memory", memory.entries, resources),
            json_route("DELETE", "/memory", memory.forget, resources),
        ]
        self.mount = Mount("/api", routes=routes)

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        with closing(self._resources):
            yield
            await self._chat.close()
