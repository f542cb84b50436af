"""Takes OTLP requests, and answers each once its spans or logs are on disk and can be queried."""

import asyncio
import logging
from collections.abc import AsyncIterable
from dataclasses import dataclass, field

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from midfold.errors import MidfoldError
from midfold.server.receiver_wire import Export, Signal
from midfold.server.worker import in_turn
from midfold.traces.store.span_store import SpanStore

SOURCE = "otlp"
MAX_OPEN_REQUESTS = 256
MAX_HELD_BYTES = 256 * 2**20
MAX_UPLOAD_SECONDS = 60

logger = logging.getLogger(__name__)


class Receiver:
    """Requests that arrive during one write share the next, so many small ones cost little."""

    def __init__(self, store: SpanStore) -> None:
        self._store = store
        self._open_requests = 0
        self._held_bytes = 0
        self._next_group = _Group()
        self._writing = asyncio.Lock()

    async def over_http(self, signal: Signal, request: Request) -> Response:
        export = Export.announced_by(signal, request)
        await self.accept(export, request.stream())
        return Response(export.outcome(), media_type=export.content_type)

    async def accept(self, export: Export, body: AsyncIterable[bytes]) -> None:
        self._open_requests += 1
        try:
            await self._upload(body, export)
            # A sender that gives up must not cancel a write that others share.
            await asyncio.shield(self._write(export))
        finally:
            self._open_requests -= 1
            self._held_bytes -= export.size

    async def _upload(self, body: AsyncIterable[bytes], export: Export) -> None:
        try:
            async with asyncio.timeout(MAX_UPLOAD_SECONDS):
                async for chunk in body:
                    export.extend(chunk)
                    self._held_bytes += len(chunk)
                    if self._open_requests > MAX_OPEN_REQUESTS or self._held_bytes > MAX_HELD_BYTES:
                        raise HTTPException(429, "The receiver is busy.", {"Retry-After": "1"})
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, f"The body took over {MAX_UPLOAD_SECONDS} s.") from None

    async def _write(self, export: Export) -> None:
        group = self._next_group
        group.exports.append(export)
        async with self._writing:
            if group is self._next_group:
                self._next_group = _Group()
                await in_turn(group.write_to, self._store)
        if group.failure:
            raise export.refusal or HTTPException(503, group.failure, {"Retry-After": "5"})


@dataclass
class _Group:
    """The requests that share one write."""

    exports: list[Export] = field(default_factory=list)
    failure: str | None = "The request could not be stored."  # until they are

    def write_to(self, store: SpanStore) -> None:
        try:
            store.add((item for export in self.exports for item in export.read()), source=SOURCE)
        except MidfoldError as error:
            logger.error("A request was refused: %s", error)
            self.failure = str(error)
        else:
            self.failure = None
