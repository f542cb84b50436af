"""OTLP/HTTP on the wire: a request's body to spans, and an outcome to a response."""

import gzip
import io
import json
import zlib
from dataclasses import dataclass, field

import orjson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response

from midfold.traces.readers.otlp import read_json, read_protobuf
from midfold.traces.readers.problems import TOO_DEEP, Unreadable
from midfold.traces.span import Span

PROTOBUF, JSON = "application/x-protobuf", "application/json"
ENCODINGS = ("identity", "gzip", "deflate")

MAX_BODY_BYTES = 32 * 2**20
MAX_DECOMPRESSED_BYTES = 64 * 2**20
MAX_REJECTED_SPANS = 100_000


@dataclass
class Export:
    """One request, and what became of it."""

    content_type: str
    encoding: str
    chunks: list[bytes] = field(default_factory=list)
    size: int = 0
    rejected: int = 0
    first_reason: str = ""
    refusal: HTTPException | None = None

    @classmethod
    def announced_by(cls, request: HTTPConnection) -> "Export":
        """Refuses, before the body is read, what the headers alone rule out."""
        encoding = request.headers.get("content-encoding", "").strip().lower() or "identity"
        length = request.headers.get("content-length", "")
        if _content_type(request) not in (PROTOBUF, JSON):
            raise HTTPException(415, f"Set Content-Type to {PROTOBUF} or {JSON}.")
        if encoding not in ENCODINGS:
            raise HTTPException(415, "Set Content-Encoding to gzip or deflate, or leave it out.")
        if length.isdecimal() and int(length) > MAX_BODY_BYTES:
            raise _too_large("body", MAX_BODY_BYTES)
        return cls(_content_type(request), encoding)

    def extend(self, chunk: bytes) -> None:
        if self.size + len(chunk) > MAX_BODY_BYTES:
            raise _too_large("body", MAX_BODY_BYTES)
        self.chunks.append(chunk)
        self.size += len(chunk)

    def spans(self) -> list[Span]:
        """A request that cannot be decoded gives no spans, and has its `refusal` set."""
        try:
            data = _decompressed(b"".join(self.chunks), self.encoding)
            if self.content_type == PROTOBUF:
                return list(read_protobuf(data, self._reject))
            return list(read_json(_parsed(data), self._reject))
        except Unreadable as error:
            self.refusal = HTTPException(400, f"The request cannot be read: {error}.")
        except HTTPException as refusal:
            self.refusal = refusal
        return []

    def response(self) -> Response:
        if self.refusal:
            raise self.refusal
        reason = _sendable(f"The first rejected span: {self.first_reason}.")
        if self.content_type == JSON:
            partial = {"rejectedSpans": str(self.rejected), "errorMessage": reason}
            return JSONResponse({"partialSuccess": partial} if self.rejected else {})
        outcome = ExportTracePartialSuccess(rejected_spans=self.rejected, error_message=reason)
        response = ExportTraceServiceResponse(partial_success=outcome if self.rejected else None)
        return Response(response.SerializeToString(), media_type=PROTOBUF)

    def _reject(self, reason: str) -> None:
        self.rejected += 1
        self.first_reason = self.first_reason or reason
        if self.rejected > MAX_REJECTED_SPANS:
            raise HTTPException(400, f"Over {MAX_REJECTED_SPANS:,} spans are invalid: {reason}.")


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


def _decompressed(body: bytes, encoding: str) -> bytes:
    if encoding == "identity":
        return body
    try:
        if encoding == "gzip":
            data = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_DECOMPRESSED_BYTES + 1)
        else:
            inflater = zlib.decompressobj()
            data = inflater.decompress(body, MAX_DECOMPRESSED_BYTES + 1)
            if len(data) <= MAX_DECOMPRESSED_BYTES and not inflater.eof:
                raise EOFError
    except (OSError, EOFError, zlib.error):
        raise Unreadable(f"the body is not whole, valid {encoding}") from None
    if len(data) > MAX_DECOMPRESSED_BYTES:
        raise _too_large("decompressed body", MAX_DECOMPRESSED_BYTES)
    return data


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
