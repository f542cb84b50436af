"""Loopback servers that follow each product's API specification, and refuse what it would."""

import base64
import json
import re
import threading
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.readers import samples as s
from tests.readers.reading import START

MINUTE = 60 * 10**9
STARTS = {f"{number + 1:032x}": START + number * MINUTE for number in range(25)}
NOT_FOUND = 404, {"message": "not found"}
LONG = "long " * 100


@contextmanager
def serving(answer):
    """`answer(path, params, headers)` gives a body, or (status, body), or those and headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            reply = answer(url.path, dict(parse_qsl(url.query)), self.headers)
            status, body, *headers = reply if isinstance(reply, tuple) else (200, reply)
            self.send_response(status)
            for name, value in (headers[0] if headers else {}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def between(since, until):
    """Both ends are nanoseconds, RFC 3339 or None."""
    since, until = (
        int(datetime.fromisoformat(end).timestamp() * 10**6) * 1000 if type(end) is str else end
        for end in (since or 0, until or 2**63)
    )
    return [trace_id for trace_id, start in STARTS.items() if since <= start <= until]


def page_of(found, params):
    assert int(params["limit"]) <= 1000
    start = int(params.get("cursor", 0))
    end = start + int(params["limit"])
    return found[start:end], str(end) if end < len(found) else None


def as_otlp(trace_id, spell=str):
    return s.otlp_span(spell=spell, traceId=spell(trace_id), startTimeUnixNano=STARTS[trace_id])


def phoenix(path, params, headers):
    if not path.startswith("/v1/"):
        return "<html>the app</html>"
    if headers["Authorization"] != "Bearer px-secret":
        return 401, "Invalid token"
    if path == "/v1/projects":
        if "cursor" in params:
            return {"data": [{"id": "UHJvOjI=", "name": "shop"}], "next_cursor": None}
        return {"data": [{"id": "UHJvOjE=", "name": "default"}], "next_cursor": "2"}
    found = between(params.get("start_time"), params.get("end_time"))
    page, cursor = page_of(found if path == "/v1/projects/UHJvOjI=/spans" else [], params)
    spans = [s.phoenix(context={"trace_id": trace_id, "span_id": "a"}) for trace_id in page]
    return {"data": spans, "next_cursor": cursor}


def jaeger(path, params, headers):
    if path == "/api/services":
        return {"data": ["shop", "bank"]}
    if path != "/api/traces" or "service" not in params:
        return NOT_FOUND
    found = between(int(params["start"]) * 1000, int(params["end"]) * 1000)
    found.sort(key=lambda trace_id: trace_id[::-1])  # The API promises no order.
    return {"data": [s.jaeger(traceID=trace_id) for trace_id in found[: int(params["limit"])]]}


def jaeger_v3(path, params, headers):
    if path == "/api/v3/services":
        return {"services": ["shop"]}
    if path != "/api/v3/traces" or "query.serviceName" not in params:
        return NOT_FOUND
    found = between(params["query.startTimeMin"], params["query.startTimeMax"])
    found = found[: int(params["query.searchDepth"])]
    return {"result": s.otlp(*map(as_otlp, found))} if found else NOT_FOUND


def tempo(path, params, headers):
    if trace := re.fullmatch(r"/api/traces/(\w+)", path):
        return s.otlp(as_otlp(trace[1].zfill(32), s.b64), resources="batches")
    if path != "/api/search":
        return 404, "404 page not found"
    if headers["X-Scope-OrgID"] != "team":
        return 401, "no org id"
    if not params:
        return {"traces": [], "metrics": {}}
    start, end = int(params["start"]), int(params["end"])
    if not 0 < end - start <= 168 * 3600:
        return 400, "range specified by start and end exceeds 168h0m0s"
    is_wanted = params["q"] in ("{}", '{ resource.service.name = "shop" }')
    found = between(start * 10**9, end * 10**9)[: int(params["limit"])] if is_wanted else []
    return {"traces": [{"traceID": trace_id.lstrip("0")} for trace_id in found], "metrics": {}}


def langfuse_v3(path, params, headers):
    if path == "/api/public/health":
        return {"status": "OK", "version": "3.100.0"}
    if not re.fullmatch(r"/api/public/(projects|traces(/\w+)?)", path):
        return 404, "<html>not found</html>"
    if headers["Authorization"] != f"Basic {base64.b64encode(b'pk:lf/secret').decode()}":
        return 401, {"message": "Invalid credentials"}
    if path == "/api/public/projects":
        return {"data": [{"id": "p", "name": "shop"}]}
    if path != "/api/public/traces":
        trace_id = path.rpartition("/")[2]
        observations = [s.observation(traceId=trace_id)]
        return {"id": trace_id, "timestamp": s.STARTED, "observations": observations}
    found, size = between(params.get("fromTimestamp"), params["toTimestamp"]), int(params["limit"])
    page = found[(int(params["page"]) - 1) * size :][:size]
    return {"data": [{"id": i} for i in page], "meta": {"totalPages": -(-len(found) // size)}}


def langfuse(path, params, headers):
    if path != "/api/public/v2/observations":
        return langfuse_v3(path, params, headers)
    if isinstance(refusal := langfuse_v3("/api/public/projects", {}, headers), tuple):
        return refusal
    page, cursor = page_of(between(params.get("fromStartTime"), params.get("toStartTime")), params)
    metadata = {"note": LONG if params.get("expandMetadata") == "note" else LONG[:200]}
    data = [s.observation(traceId=trace_id, metadata=metadata) for trace_id in page]
    return {"data": data, "meta": {"cursor": cursor} if cursor else {}}
