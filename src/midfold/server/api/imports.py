"""Brings traces in from the page: a dropped file, or the demo."""

import tempfile
from typing import Any, BinaryIO

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from midfold.files.limits import Allowance, TooLarge
from midfold.files.problems import Place
from midfold.server.api.endpoint import json_response, required
from midfold.server.worker import in_turn
from midfold.traces import synthetic
from midfold.traces.readers.files import SUPPORTED, read_file
from midfold.traces.store.base import Added
from midfold.traces.store.span_store import SpanStore

MAX_FILE_BYTES = 2 * 2**30
MAX_QUEUED_BYTES = 2**20  # A larger file would keep the receiver waiting for too long.


async def upload(store: SpanStore, request: Request) -> Response:
    """The body is the file. Its name only labels the import."""
    name = required(request, "name")
    with tempfile.TemporaryFile() as file:
        await _receive(request, file)
        run = in_turn if file.tell() <= MAX_QUEUED_BYTES else run_in_threadpool
        return json_response(await run(_import, store, name, file))


def demo(store: SpanStore, request: Request) -> dict[str, Any]:
    return _report(store.add(synthetic.demo_records(), source="demo"), Place())


def _import(store: SpanStore, name: str, file: BinaryIO) -> dict[str, Any]:
    place, allowance = Place(), Allowance(file.tell())
    file.seek(0)
    try:
        spans = read_file(file, place, allowance=allowance)
        added = store.add(spans, source=f"upload:{name}")
        store.drop_superseded(added.trace_ids)
    except TooLarge as error:
        advice = "Any spans before that point were kept. `midfold import` reads it all."
        raise HTTPException(413, f"The file's {error}. {advice}") from None
    if not (added.spans or added.duplicates or added.logs or added.duplicate_logs):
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


def _report(added: Added, place: Place) -> dict[str, Any]:
    return {
        "traces": added.traces,
        "spans": added.spans,
        "duplicates": added.duplicates + added.duplicate_logs,
        **({"logs": added.logs} if added.logs else {}),
        "skipped": place.skipped,
        "reasons": [f"line {line}: {reason}" if line else reason for line, reason in place.named],
        "only_trace": next(iter(added.trace_ids)) if added.traces == 1 else None,
    }
