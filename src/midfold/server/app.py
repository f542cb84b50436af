"""The one HTTP application: the receiver, the page and MCP, behind one guard."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from midfold.errors import MidfoldError
from midfold.server.api import Api
from midfold.server.api.endpoint import as_refusal
from midfold.server.api.resources import ModelOpener, default_model
from midfold.server.guard import HEALTH_PATH, Guard
from midfold.server.mcp_http import DEFAULT_MAX_TOKENS, McpEndpoint
from midfold.server.page_files import page_routes
from midfold.server.receiver import Receiver
from midfold.server.receiver_wire import failure
from midfold.traces.store.base import SpanStore

Lifespan = Callable[[], AbstractAsyncContextManager[object]]


def create_app(
    store: SpanStore,
    token: str | None = None,
    mcp_tokens: int = DEFAULT_MAX_TOKENS,
    open_model: ModelOpener = default_model,
) -> Starlette:
    """Without a token, the application answers only to loopback names."""
    mcp = McpEndpoint(store, mcp_tokens)
    api = Api(store, open_model)
    routes: list[BaseRoute] = [
        Route(HEALTH_PATH, health),
        Route("/v1/traces", Receiver(store).export, methods=["POST"]),
        Route("/mcp", mcp, methods=["POST"]),
        api.mount,
        *page_routes(),
    ]
    lifespans: list[Lifespan] = [mcp.lifespan, api.lifespan]

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for part in lifespans:
                await stack.enter_async_context(part())
            yield

    return Starlette(
        routes=routes,
        lifespan=lifespan,
        middleware=[Middleware(Guard, token=token)],
        exception_handlers={HTTPException: refused, MidfoldError: refused},
    )


async def health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


async def refused(request: Request, error: Exception) -> Response:
    return failure(request, error if isinstance(error, HTTPException) else as_refusal(error))
