"""OTLP on the wire: a request's body to spans or logs, and an outcome to a response."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import orjson
from google.protobuf.message import Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response

from midfold.files.limits import Allowance, TooLarge, count_bytes, stored_size
from midfold.files.problems import TOO_DEEP, Skip, Unreadable
from midfold.traces.log import LogRecord
from midfold.traces.readers import otlp, otlp_logs, otlp_protobuf, protobuf_stream
from midfold.traces.readers.build import metered
from midfold.traces.readers.log_build import numbered
from midfold.traces.span import Span

PROTOBUF, JSON = "application/x-protobuf", "application/json"
ENCODINGS = ("identity", "gzip", "deflate")

_SEND_LESS = "Send smaller batches, or send them uncompressed."

MAX_BODY_BYTES = 32 * 2**20
MAX_DECOMPRESSED_BYTES = 64 * 2**20
MAX_REJECTED_SPANS = 100_000

_JSON_VALUE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[{]|[^\s,:\[\]{}"]++')


@dataclass(frozen=True)
class Signal:
    """What differs between a request of traces and one of logs."""

    noun: str
    rejected_field: str
    message: type[Message]
    read_protobuf: Callable[[bytes, Skip], Iterator[Span | LogRecord]]
    read_json: Callable[[object, Skip], Iterator[Span | LogRecord]]


TRACES = Signal("span", "rejectedSpans", TracesData, otlp_protobuf.read_protobuf, otlp.read_json)
LOGS = Signal(
    "log record", "rejectedLogRecords", LogsData, otlp_logs.read_protobuf, otlp_logs.read_json
)


@dataclass
class Export:
    """One request, and what became of it."""

    signal: Signal
    content_type: str
    encoding: str
    chunks: list[bytes] = field(default_factory=list)
    size: int = 0
    rejected: int = 0
    first_reason: str = ""
    refusal: HTTPException | None = None

    @classmethod
    def announced_by(cls, signal: Signal, request: HTTPConnection) -> "Export":
        """Refuses, before the body is read, what the headers alone rule out."""
        encoding = request.headers.get("content-encoding", "").strip().lower() or "identity"
        length = request.headers.get("content-length", "")
        if _content_type(request) not in (PROTOBUF, JSON):
            raise HTTPException(415, f"Set Content-Type to {PROTOBUF} or {JSON}.")
        if encoding not in ENCODINGS:
            raise HTTPException(415, "Set Content-Encoding to gzip or deflate, or leave it out.")
        if length.isdecimal() and int(length) > MAX_BODY_BYTES:
            raise _too_large("body", MAX_BODY_BYTES)
        return cls(signal, _content_type(request), encoding)

    def extend(self, chunk: bytes) -> None:
        if self.size + len(chunk) > MAX_BODY_BYTES:
            raise _too_large("body", MAX_BODY_BYTES)
        self.chunks.append(chunk)
        self.size += len(chunk)

    def read(self) -> list[Span | LogRecord]:
        """A request that cannot be decoded gives nothing, and has its `refusal` set."""
        allowance = Allowance(self.size)
        try:
            data = _decompressed(b"".join(self.chunks), self.encoding, allowance)
            if self.content_type == PROTOBUF:
                limit, message = allowance.values.limit, self.signal.message
                allowance.values.spend(protobuf_stream.count_values(data, limit, message))
                items = self.signal.read_protobuf(data, self._reject)
            else:
                allowance.values.spend(_count_json_values(data, allowance.values.limit))
                items = self.signal.read_json(_parsed(data), self._reject)
            return list(metered(numbered(items), allowance.span_bytes))
        except TooLarge as error:
            self.refusal = HTTPException(413, f"The body's {error}. {_SEND_LESS}")
        except Unreadable as error:
            self.refusal = HTTPException(400, f"The request cannot be read: {error}.")
        except HTTPException as refusal:
            self.refusal = refusal
        return []

    def outcome(self) -> bytes:
        if self.refusal:
            raise self.refusal
        reason = _sendable(f"The first rejected {self.signal.noun}: {self.first_reason}.")
        if self.content_type == JSON:
            partial = {self.signal.rejected_field: str(self.rejected), "errorMessage": reason}
            return orjson.dumps({"partialSuccess": partial} if self.rejected else {})
        # The response for logs has the same fields under other names.
        outcome = ExportTracePartialSuccess(rejected_spans=self.rejected, error_message=reason)
        response = ExportTraceServiceResponse(partial_success=outcome if self.rejected else None)
        return response.SerializeToString()

    def _reject(self, reason: str) -> None:
        self.rejected += 1
        self.first_reason = self.first_reason or reason
        if self.rejected > MAX_REJECTED_SPANS:
            many = f"{MAX_REJECTED_SPANS:,} {self.signal.noun}s"
            raise HTTPException(400, f"Over {many} are invalid: {reason}.")


def failure(request: HTTPConnection, error: HTTPException) -> Response:
    """A google.rpc.Status, in the encoding of the request."""
    message = _sendable(error.detail)
    if _content_type(request) != PROTOBUF:
        return JSONResponse({"message": message}, error.status_code, error.headers)
    # Status.message is also string field 2, so this spares a dependency on Google's protos.
    status = ExportTracePartialSuccess(error_message=message).SerializeToString()
    return Response(status, error.status_code, error.headers, PROTOBUF)


def _content_type(request: HTTPConnection) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _decompressed(body: bytes, encoding: str, allowance: Allowance) -> bytes:
    if encoding == "identity":
        return body
    limit = min(MAX_DECOMPRESSED_BYTES, allowance.unpacked_bytes.limit)
    try:
        if encoding == "gzip":
            data = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
        else:
            inflater = zlib.decompressobj()
            data = inflater.decompress(body, limit + 1)
            if len(data) <= limit and not inflater.eof:
                raise EOFError
    except (OSError, EOFError, zlib.error):
        raise Unreadable(f"the body is not whole, valid {encoding}") from None
    if len(data) > MAX_DECOMPRESSED_BYTES:
        raise _too_large("decompressed body", MAX_DECOMPRESSED_BYTES)
    allowance.unpacked_bytes.spend(stored_size(data))
    return data


def _count_json_values(data: bytes, limit: int) -> int:
    """Keys included. Counting stops past `limit`."""
    at_most = 1 + count_bytes(data, b"[{,:")
    if at_most <= limit:  # Nearly always, which spares the slow count.
        return at_most
    return sum(1 for _ in islice(_JSON_VALUE.finditer(data), limit + 1))


def _parsed(data: bytes) -> object:
    try:
        return orjson.loads(data or b"{}")
    except orjson.JSONDecodeError:
        pass  # It refuses NaN and lone surrogates, which real exporters send.
    try:
        return json.loads(data)
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None
    except ValueError as error:
        raise Unreadable(f"not valid JSON ({error})") from None


def _too_large(what: str, limit: int) -> HTTPException:
    return HTTPException(413, f"The {what} is over {limit // 2**20} MiB. Send smaller batches.")


def _sendable(message: str) -> str:
    return message[:1000].encode(errors="backslashreplace").decode()
