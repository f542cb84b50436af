"""A small system that can be made to misbehave: web calls cart and stock, and cart calls db."""

from random import Random

from midfold.traces.log import LogRecord
from tests.analysis.building import span

CALLEES = {"web": ("cart", "stock"), "cart": ("db",)}


def requests(label, at=0, count=30, *, work=None, link=None, failing=(), down=(), skipped=()):
    """One a second from `at`. `work` and `link` add milliseconds in a service and around it."""
    random, work, link, spans = Random(label), work or {}, link or {}, []

    def serve(service, parent, start, trace):
        own, cursor, has_failed = f"{trace}-{service}", start + 1, service in failing
        for callee in CALLEES.get(service, ()):
            if callee in skipped:
                continue
            call, delay = f"{own}-{callee}", 1 + link.get(service, 0) + link.get(callee, 0)
            ms, error = (1, True) if callee in down else serve(callee, call, cursor + 1, trace)
            fields = {"service": service, "kind": "client", "trace": trace, "error": error}
            spans.append(span(call, own, cursor, ms + delay, name="HTTP GET", **fields))
            cursor, has_failed = cursor + ms + delay, has_failed or error
        ms = cursor - start + random.uniform(2, 6) + work.get(service, 0)
        name = f"GET /{service}/{random.randrange(10**6)}"
        fields = {"service": service, "kind": "server", "trace": trace, "error": has_failed}
        spans.append(span(own, parent, start, ms, name=name, **fields))
        return ms, has_failed

    for number in range(count):
        serve("web", None, (at + number) * 1000, f"{label}{number}")
    return spans


def lines(spans, service, severity, text):
    """One in each request to the service."""
    return [
        LogRecord(each.start_ns, each.trace_id, each.span_id, service, severity, text, text)
        for each in spans
        if (each.service, each.kind) == (service, "server")
    ]
