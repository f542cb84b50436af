"""Serves the page, under a policy that lets it run and load nothing but its own files."""

from pathlib import Path
from urllib.parse import quote_plus

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

FOLDER = Path(__file__).parent / "page"
POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # No string can be parsed as HTML.
    "trusted-types 'none'",
)
HEADERS = {
    "Content-Security-Policy": "; ".join(POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
# Not from `mimetypes`: on Windows it can call .js plain text, which a browser will not run.
TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}


def page_routes() -> list[Route]:
    files = {
        file.relative_to(FOLDER).as_posix(): file
        for file in FOLDER.rglob("*")
        if file.suffix in TYPES
    }

    modules = [f"<page/{name}>; rel=modulepreload" for name in files if _is_module(name)]

    async def page_file(request: Request) -> Response:
        if not (file := files.get(request.path_params.get("name", "index.html"))):
            raise HTTPException(404)
        return Response(file.read_bytes(), headers=HEADERS, media_type=TYPES[file.suffix])

    async def index(request: Request) -> Response:
        """Names what the page will fetch, so that it all loads at once and not link by link."""
        links = modules
        if trace := request.query_params.get("trace"):
            address = f"api/trace?id={quote_plus(trace)}"
            links = [f"<{address}>; rel=preload; as=fetch; crossorigin", *modules]
        response = await page_file(request)
        response.headers["Link"] = ", ".join(links)
        return response

    return [Route("/", index), Route("/page/{name:path}", page_file)]


def _is_module(name: str) -> bool:
    return name.endswith(".js") and name != "first-paint.js"
