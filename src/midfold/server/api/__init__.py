"""The routes behind the page. They are private, and may change in any release."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from starlette.routing import Mount

from midfold.server.api.chat import Chat
from midfold.server.api.conversations import SavedConversations
from midfold.server.api.findings import Findings
from midfold.server.api.imports import Imports
from midfold.server.api.listing import Listing
from midfold.server.api.memory import Memories
from midfold.server.api.resources import ModelOpener, Resources
from midfold.server.api.runs import run_routes
from midfold.server.api.traces import Traces
from midfold.traces.store.span_store import SpanStore


class Api:
    def __init__(self, spans: SpanStore, open_model: ModelOpener) -> None:
        self._resources = resources = Resources(spans, open_model)
        self._chat = Chat(resources)
        routes = [
            *self._chat.routes,
            *SavedConversations(resources).routes,
            *Listing(spans).routes,
            *Findings(resources).routes,
            *Traces(spans).routes,
            *run_routes(spans),
            *Imports(spans).routes,
            *Memories(resources).routes,
        ]
        self.mount = Mount("/api", routes=routes)

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        with closing(self._resources):
            yield
            await self._chat.close()
