"""OTLP over gRPC: the same receiver, token and limits as over HTTP, on a port of its own."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

# Read at import. gRPC would print its own account of a taken port, and of each child process.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

import grpc
from starlette.exceptions import HTTPException

from midfold.server import receiver as limits
from midfold.server.access import is_bearer_of
from midfold.server.receiver import Receiver
from midfold.server.receiver_wire import LOGS, MAX_BODY_BYTES, PROTOBUF, TRACES, Export, Signal

_SERVICES = {
    "opentelemetry.proto.collector.trace.v1.TraceService": TRACES,
    "opentelemetry.proto.collector.logs.v1.LogsService": LOGS,
}
_OPTIONS = {
    "grpc.max_receive_message_length": MAX_BODY_BYTES,
    "grpc.per_message_decompression": 0,  # We unpack, so that it stops at our limits.
    "grpc.so_reuseport": 0,  # Otherwise a taken port is shared, and each server gets some spans.
    "grpc.http2.bdp_probe": 0,  # Otherwise a request that is not being read may buffer megabytes.
}
# Exporters send again after UNAVAILABLE, and drop the request after the others.
_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    408: grpc.StatusCode.DEADLINE_EXCEEDED,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
}
_ENCODINGS = {b"\x1f": "gzip", b"\x78": "deflate"}  # by first byte; a request's own is 0x0A
_GRACE_SECONDS = 10


@asynccontextmanager
async def serving_grpc(
    receiver: Receiver, token: str | None, address: str, report: Callable[[int | None], None]
) -> AsyncIterator[None]:
    """`report` is given the port, or None if the address cannot be listened on."""
    service = _Service(receiver, token)
    # As a stream, so that the token is checked before the message is read.
    handlers = [
        grpc.method_handlers_generic_handler(
            name, {"Export": grpc.stream_unary_rpc_method_handler(partial(service.export, signal))}
        )
        for name, signal in _SERVICES.items()
    ]
    server = grpc.aio.server(handlers=handlers, options=list(_OPTIONS.items()))
    try:
        port = server.add_insecure_port(address)
    except RuntimeError:
        port = None
    else:
        await server.start()
    report(port)
    try:
        yield
    finally:
        await server.stop(_GRACE_SECONDS)


class _Service:
    def __init__(self, receiver: Receiver, token: str | None) -> None:
        self._receiver, self._token = receiver, token
        # A message's size is known only once it is whole, so each may be the largest.
        self._reading = asyncio.Semaphore(limits.MAX_HELD_BYTES // MAX_BODY_BYTES)

    async def export(self, signal: Signal, messages: AsyncIterator[bytes], call: Any) -> bytes:
        export = Export(signal, PROTOBUF, "identity")
        try:
            self._authenticate(dict(call.invocation_metadata()).get("authorization", ""))
            await self._receiver.accept(export, self._body(export, messages))
            return export.outcome()
        except HTTPException as refusal:
            code = _CODES.get(refusal.status_code, grpc.StatusCode.UNAVAILABLE)
            await call.abort(code, ascii(refusal.detail[:500])[1:-1])
            raise

    def _authenticate(self, authorization: str) -> None:
        if self._token and not is_bearer_of(self._token, authorization):
            advice = 'Send the header "authorization: Bearer TOKEN".'
            raise HTTPException(401, f"The token is missing or wrong. {advice}")

    async def _body(self, export: Export, messages: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        yield b""  # A busy receiver says so now, and does not keep the request waiting to be read.
        async with self._reading:
            message = await anext(messages, b"")
        export.encoding = _ENCODINGS.get(message[:1], "identity")
        yield message
