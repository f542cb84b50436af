"""The one HTTP application: the receiver, the page and MCP, behind one access check."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from midfold.errors import MidfoldError
from midfold.server.access import HEALTH_PATH, AccessControl
from midfold.server.api import Api
from midfold.server.api.endpoint import as_refusal
from midfold.server.api.resources import ModelOpener, default_model
from midfold.server.mcp_http import DEFAULT_MAX_TOKENS, McpEndpoint
from midfold.server.page_files import page_routes
from midfold.server.receiver import Receiver
from midfold.server.receiver_wire import LOGS, TRACES, failure
from midfold.traces.store.span_store import SpanStore


def create_app(
    store: SpanStore,
    token: str | None = None,
    mcp_tokens: int = DEFAULT_MAX_TOKENS,
    open_model: ModelOpener = default_model,
    beside: Callable[[Receiver], AbstractAsyncContextManager[object]] = nullcontext,
) -> Starlette:
    """Without a token, the application answers only to loopback names.

    `beside` is another way into the receiver, which is open for as long as the application.
    """
    receiver = Receiver(store)
    mcp = McpEndpoint(store, mcp_tokens)
    api = Api(store, open_model)
    routes: list[BaseRoute] = [
        Route(HEALTH_PATH, health),
        Route("/v1/traces", partial(receiver.over_http, TRACES), methods=["POST"]),
        Route("/v1/logs", partial(receiver.over_http, LOGS), methods=["POST"]),
        Route("/mcp", mcp, methods=["POST"]),
        api.mount,
        *page_routes(),
    ]

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with mcp.lifespan(), api.lifespan(), beside(receiver):
            yield

    return Starlette(
        routes=routes,
        lifespan=lifespan,
        middleware=[Middleware(AccessControl, token=token)],
        exception_handlers={HTTPException: refused, MidfoldError: refused},
    )


async def health(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


async def refused(request: Request, error: Exception) -> Response:
    return failure(request, error if isinstance(error, HTTPException) else as_refusal(error))
