"""Two small traces: a checkout that fails in its database, and an assistant that works."""

import json

from midfold.traces.span import Span

CHECKOUT, ASSISTANT = "c0ffee" * 5 + "01", "5eed" * 8
ROOT, CHARGE, QUERY, CACHE = (f"{letter}1b2c3d4e5f60718" for letter in "abcd")
AGENT, CHAT, TOOL = (f"{digit}9e8d7c6b5a40312" for digit in "123")
INVENTED = "deadbeef12345678"
POOL_ERROR = "PoolTimeout: no free connection"
SECRET = "s3cr3t-t0ken-9f8e7d"


def span(trace_id, span_id, parent_id, name, service, start_ms, ms, kind="internal", **more):
    more["attributes"] = json.dumps(more.get("attributes", {}))
    start = 1_750_000_000 * 10**9 + start_ms * 10**6
    return Span(trace_id, span_id, parent_id, name, service, kind, start, ms * 10**6, **more)


def failed(message=None):
    return {"is_error": True, "status_message": message}


REQUEST = {"http.route": "/checkout", "http.request.header.authorization": f"Basic {SECRET}"}
STATEMENT = {"db.statement": "INSERT INTO payments", "request.id": "feedface00112233"}
MESSAGES = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Where is it?"}]
LLM = {"model": "gpt-4o-mini-2024-07-18", "input_tokens": 1200, "output_tokens": 80}
SPANS = [
    span(CHECKOUT, ROOT, None, "POST /checkout", "web", 0, 4350, attributes=REQUEST, **failed()),
    span(CHECKOUT, CACHE, ROOT, "cache get", "web", 1, 2, attributes={"cache.hit": False}),
    span(CHECKOUT, CHARGE, ROOT, "charge card", "payments", 10, 4200, **failed("HTTP 503")),
    span(
        CHECKOUT,
        QUERY,
        CHARGE,
        "insert",
        "payments",
        20,
        3000,
        attributes=STATEMENT,
        **failed(POOL_ERROR),
    ),
    span(ASSISTANT, AGENT, None, "support", "bot", 9000, 900, "agent"),
    span(
        ASSISTANT,
        CHAT,
        AGENT,
        "chat",
        "bot",
        9010,
        700,
        "llm",
        input=json.dumps(MESSAGES),
        output="On its way.",
        **LLM,
    ),
    span(ASSISTANT, TOOL, AGENT, "track_parcel", "bot", 9720, 150, "tool", input='{"order": 88}'),
]
