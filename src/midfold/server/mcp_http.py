"""MCP over streamable HTTP. The SDK is slow to import, so it waits for the first client."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from starlette.types import ASGIApp, Receive, Scope, Send

from midfold.traces.store.span_store import SpanStore

DEFAULT_MAX_TOKENS = 8_000


class McpEndpoint:
    """Keeps no sessions, so a client carries on after a restart, or behind a load balancer."""

    def __init__(self, store: SpanStore, max_tokens: int) -> None:
        self._store = store
        self._max_tokens = max_tokens
        self._handle: ASGIApp | None = None
        self._starting = asyncio.Lock()
        self._opened = ExitStack()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._starting:
            self._handle = self._handle or await asyncio.to_thread(self._start)
        await self._handle(scope, receive, send)

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        with self._opened:
            yield

    def _start(self) -> ASGIApp:
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        from midfold.memory.settings import open_memory
        from midfold.server.mcp import mcp_server

        memory = self._opened.enter_context(open_memory())
        server = mcp_server(self._store, memory, self._max_tokens)

        async def handle(scope: Scope, receive: Receive, send: Send) -> None:
            # With no security settings the SDK leaves Host and Origin to the server's own guard.
            manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
            async with manager.run():
                await manager.handle_request(scope, receive, send)

        return handle
