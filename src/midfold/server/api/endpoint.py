"""Turns a plain function into a JSON route, and reads what a request gives it."""

import json
from collections.abc import Callable
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from midfold.store.database import StoreError

Json = dict[str, Any]

MILLISECOND_NS = 1_000_000
NO_CACHE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def json_route(method: str, path: str, handle: Callable[..., object], *given: object) -> Route:
    """Calls `handle(*given, request)` in a thread, so it may block."""
    return Route(path, lambda request: json_response(handle(*given, request)), methods=[method])


def json_response(document: object) -> Response:
    return Response(encoded(document), headers=NO_CACHE, media_type="application/json")


def encoded(document: object) -> str:
    """ASCII, so that a lone surrogate in a model's reply cannot break it."""
    return json.dumps(document, separators=(",", ":"), default=vars)


def as_refusal(error: Exception) -> HTTPException:
    return HTTPException(503 if isinstance(error, StoreError) else 400, str(error))


def required(request: Request, name: str) -> str:
    if not (value := request.query_params.get(name)):
        raise HTTPException(400, f"The parameter {name!r} is missing.")
    return value


def number(request: Request, name: str) -> int:
    """0 when it is not given."""
    text = request.query_params.get(name) or "0"
    if not (text.isascii() and text.isdecimal() and len(text) <= 15):
        raise HTTPException(400, f"The parameter {name!r} is a whole number of up to 15 digits.")
    return int(text)


def time_ns(request: Request, name: str) -> int | None:
    """The page gives times in milliseconds."""
    return number(request, name) * MILLISECOND_NS or None


def one_of(request: Request, name: str, choices: tuple[Any, ...]) -> Any:
    """The first choice when it is not given."""
    value = request.query_params.get(name) or choices[0]
    if value not in choices:
        raise HTTPException(400, f"The parameter {name!r} is one of {', '.join(choices)}.")
    return value
