"""Brings traces in from the page: a dropped file, or the demo."""

import tempfile
from typing import Any, BinaryIO

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from midfold.server.api.endpoint import json_response, json_route, required
from midfold.traces import synthetic
from midfold.traces.readers.files import SUPPORTED, read_file
from midfold.traces.readers.problems import Place
from midfold.traces.store.base import Added, SpanStore

MAX_FILE_BYTES = 2 * 2**30
DEMO_SEED, DEMO_TRACES = 7, 280


class Imports:
    def __init__(self, store: SpanStore) -> None:
        self._store = store
        self.routes = [
            Route("/import", self.upload, methods=["POST"]),
            json_route("POST", "/demo", self.demo),
        ]

    async def upload(self, request: Request) -> Response:
        """The body is the file. Its name only labels the import."""
        name = required(request, "name")
        with tempfile.TemporaryFile() as file:
            await _receive(request, file)
            return json_response(await run_in_threadpool(self._import, name, file))

    def demo(self, request: Request) -> dict[str, Any]:
        spans = synthetic.generate(DEMO_SEED, DEMO_TRACES).spans()
        return _report(self._store.add(spans, source="demo"), Place())

    def _import(self, name: str, file: BinaryIO) -> dict[str, Any]:
        place = Place()
        added = self._store.add(read_file(file, place), source=f"upload:{name}")
        if not added.spans and not added.duplicates:
            reason = place.named[0][1] if place.named else "it holds no spans"
            raise HTTPException(400, f"Skipped {name}: {reason}. Midfold reads {SUPPORTED}.")
        return _report(added, place)


async def _receive(request: Request, file: BinaryIO) -> None:
    too_large = HTTPException(413, "The page takes files of up to 2 GB. Use `midfold import`.")
    if int(request.headers.get("content-length", 0)) > MAX_FILE_BYTES:
        raise too_large
    try:
        async for chunk in request.stream():
            if file.tell() + len(chunk) > MAX_FILE_BYTES:
                raise too_large
            await run_in_threadpool(file.write, chunk)
    except ClientDisconnect:
        raise HTTPException(400, "The upload was cut short.") from None
    except OSError as error:
        raise HTTPException(507, f"The file could not be kept: {error.strerror}.") from None
    file.seek(0)


def _report(added: Added, place: Place) -> dict[str, Any]:
    return {
        "traces": added.traces,
        "spans": added.spans,
        "duplicates": added.duplicates,
        "skipped": place.skipped,
        "reasons": [f"line {line}: {reason}" if line else reason for line, reason in place.named],
        "only_trace": next(iter(added.trace_ids)) if added.traces == 1 else None,
    }
