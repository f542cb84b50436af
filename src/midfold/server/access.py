"""Decides who may talk to the server.

Any web page can make a browser send requests to loopback, directly or by pointing a name of its
own at 127.0.0.1. So requests from other origins are refused, and so are foreign host names unless
the server has a token, which such a page cannot know.
"""

import hashlib
import hmac
import ipaddress
from urllib.parse import urlencode, urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from midfold.server.receiver_wire import failure

HEALTH_PATH = "/healthz"


class AccessControl:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = None if scope["type"] == "lifespan" else self._intercept(HTTPConnection(scope))
        await (answer or self._app)(scope, receive, send)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        if _is_from_another_origin(request):
            return failure(request, HTTPException(403, "Requests from other origins are refused."))
        if self._token:
            return self._authenticate(request, self._token)
        if not is_loopback(_host_name(request)):
            advice = "Use localhost, or start the server with a token to use other host names."
            return failure(request, HTTPException(403, f"This Host is refused. {advice}"))
        return None

    def _authenticate(self, request: HTTPConnection, token: str) -> Response | None:
        digest = _digest(token)
        # Browsers share cookies between ports, so each server's cookie has a name of its own.
        cookie = f"midfold-{_digest(digest)[:8]}"
        if request.scope.get("method") == "GET" and _matches(
            request.query_params.get("token"), digest
        ):
            response = RedirectResponse(_without_token(request), 303)
            response.set_cookie(cookie, digest, httponly=True, secure=request.url.is_secure)
            return response
        if (
            request.scope["path"] == HEALTH_PATH
            or is_bearer_of(token, request.headers.get("authorization", ""))
            or _matches(request.cookies.get(cookie), _digest(digest))
        ):
            return None
        advice = 'Send the header "Authorization: Bearer TOKEN", or open /?token=TOKEN.'
        refusal = HTTPException(
            401, f"The token is missing or wrong. {advice}", {"WWW-Authenticate": "Bearer"}
        )
        return failure(request, refusal)


def is_bearer_of(token: str, authorization: str) -> bool:
    scheme, _, bearer = authorization.partition(" ")
    return scheme.lower() == "bearer" and _matches(bearer.strip(), _digest(token))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _host_name(request: HTTPConnection) -> str:
    try:
        return urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    except ValueError:
        return ""


def _is_from_another_origin(request: HTTPConnection) -> bool:
    headers = request.headers
    if "origin" in headers:
        return headers["origin"].lower().partition("://")[2] != headers.get("host", "").lower()
    follows_link = headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_link


def _without_token(request: HTTPConnection) -> str:
    query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
    path: str = "/" + request.scope["path"].lstrip("/")  # "//name" would lead to another host.
    return f"{path}?{query}" if query else path


def _matches(secret: str | None, digest: str) -> bool:
    return secret is not None and hmac.compare_digest(_digest(secret), digest)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
