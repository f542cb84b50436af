"""The application on a loopback port in this process, and the traces and scripts its tests use."""

import json
import threading
from contextlib import contextmanager
from functools import partial

import httpx2
import uvicorn

from midfold.cli.serve import listen
from midfold.models import open_model
from midfold.server.app import create_app
from midfold.traces.span import Span

MS = 1_000_000
START = 1_750_000_000_000 * MS
CHECKOUT, HEALTHY = "c0" * 16, "d1" * 16
ROOT, LLM, CHARGE, AUDIT, PING = (digit * 4 + "abcdef012345" for digit in "12345")
MARKUP = '<img src="/planted.png" onerror="window.planted = 1">'


def shop():
    def span(span_id, parent, name, service, kind, start, duration, trace=CHECKOUT, **rest):
        times = START + start * MS, duration * MS
        return Span(trace, span_id, parent, name, service, kind, *times, **rest)

    asked = json.dumps([{"role": "user", "content": f"Pay for my kettle {MARKUP}"}])
    declined = {"is_error": True, "status_message": "card declined"}
    return [
        span(ROOT, None, "POST /checkout", "gateway", "server", 0, 900, is_error=True),
        span(LLM, ROOT, "chat", "assistant", "llm", 10, 300, input=asked, output="Paying now."),
        span(CHARGE, ROOT, "charge", "payments", "tool", 320, 570, **declined),
        span(AUDIT, ROOT, MARKUP, "audit", "client", 400, 20, attributes=f'{{"n": {2**63 - 1}}}'),
        span(PING, None, "GET /ping", "edge", "server", 5_000, 2, trace=HEALTHY),
    ]


@contextmanager
def site(store, provider, spec="openai:scripted", window=8_192):
    """Yields a client of a new server."""
    model = partial(open_model, spec, provider.openai_url, window)
    config = uvicorn.Config(
        create_app(store, open_model=model), log_config=None, ws="none", timeout_graceful_shutdown=1
    )
    server = uvicorn.Server(config)
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with httpx2.Client(base_url=url, timeout=60, trust_env=False) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def ask(client, question, **fields):
    """Every line of the answer's stream."""
    response = client.post("/api/ask", json={"question": question, **fields})
    assert response.status_code == 200, response.text
    return [json.loads(line) for line in response.text.splitlines()]


class Held:
    """A step of a script that is not given until the test opens it."""

    def __init__(self, reply):
        self.reply = reply
        self.reached, self._opened = threading.Event(), threading.Event()

    def __call__(self, request):
        self.reached.set()
        self._opened.wait(120)
        return self.reply

    def open(self):
        self._opened.set()
