"""A strict, scripted model provider on a loopback port. It shares no code with Midfold.

    with Provider([call("lookup", order=7), fail(429), "It has shipped."], window=8192) as provider:
        OpenAI(base_url=provider.openai_url, api_key="test")
        Anthropic(base_url=provider.url, api_key="test")

It speaks Chat Completions, Responses and Anthropic Messages, streamed or not. A request that breaks
the API's rules, or has more o200k_base tokens than the window, gets the API's own 400 and does not
advance the script.

A script is a list of steps, or one step that serves every request. A step is a Reply, a string to
say, or a function from the Request to either.
"""

import itertools
import json
import re
import threading
from dataclasses import replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.provider_anthropic import Anthropic
from tests.support.provider_cache import Cache
from tests.support.provider_chat import Chat
from tests.support.provider_responses import Responses
from tests.support.provider_wire import (
    Call,
    Rejected,
    Reply,
    Request,
    compact,
    count,
    nested,
    require,
)

__all__ = ["Call", "Provider", "Reply", "Request", "call", "count", "fail", "say", "together"]

STALLS = "X-Stalls"
TEXT_DELTA = r'text.delta|"delta": {"content"'
IMAGE_TYPES = ("image", "image_url", "input_image", "computer_screenshot")


def say(text, **options):
    return Reply(text=text, **options)


def call(name, /, **arguments):
    return Reply(calls=(Call(name, json.dumps(arguments)),))


def together(*replies, **options):
    """One reply with the calls of several, and any other field of Reply."""
    return Reply(calls=tuple(c for reply in replies for c in reply.calls), **options)


def fail(status, message="", *, retry_after=None):
    return Reply(text=message, status=status, retry_after=retry_after)


class Provider:
    """`bind_thinking` refuses an Anthropic thinking block once anything before it has changed.

    With `late_overflow` set, a Responses stream opens as usual and reports an overflow as an event.
    """

    late_overflow = False

    def __init__(
        self,
        script="OK.",
        *,
        window=1_000_000,
        latency=0,
        bind_thinking=False,
        max_images=100,
        max_bytes=32_000_000,
    ):
        self.max_images, self.max_bytes = max_images, max_bytes
        self._cache = Cache()
        self.script = script
        self.window = window
        self.latency = latency
        self.requests = []
        self._apis = [Chat(), Responses(), Anthropic(bind_thinking)]
        self._serials = itertools.count(1)
        self._lock = threading.Lock()
        self._closing = threading.Event()

    @property
    def script(self):
        return self._script

    @script.setter
    def script(self, script):
        self._script = script
        is_one_step = callable(script) or isinstance(script, str | Reply)
        self._steps = itertools.repeat(script) if is_one_step else iter(script)

    @property
    def accepted(self):
        return [request for request in self.requests if request.status == 200]

    @property
    def overflows(self):
        return [request for request in self.requests if request.overflowed]

    @property
    def invalid(self):
        """Why each request that broke a rule was rejected."""
        return [request.error for request in self.requests if request.error]

    def __enter__(self):
        self._server = Server(("127.0.0.1", 0), Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.openai_url = f"{self.url}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, headers, body):
        """The status, the extra headers, and a JSON document or a list of events."""
        api = next((api for api in self._apis if path.endswith(api.path)), None)
        if api is None:
            return 404, {}, Chat().error(404, f"Unknown request URL: {path}")
        request = Request(api.name, body, headers)
        self.requests.append(request)
        try:
            request.messages = api.read(body)
            request.tokens = count_request(request)
            if refusal := self._over_media_limits(body):
                request.status, request.overflowed = refusal[0], True
                return request.status, {}, api.error(*refusal)
            if request.tokens > self.window:
                request.status, request.overflowed = 400, True
                if self.late_overflow and api.name == "responses" and body.get("stream"):
                    return 200, {}, list(api.stream_overflow(request, self.window))
                return 400, {}, api.overflow(request.tokens, self.window)
            reply = self._next_reply(request)
        except (Rejected, KeyError, TypeError) as error:
            request.status = 400
            request.error = str(error) if isinstance(error, Rejected) else repr(error)
            return 400, {}, api.error(400, request.error)
        self._closing.wait(self.latency + reply.delay)
        return self._send(api, request, reply)

    def _over_media_limits(self, body):
        if len(compact(body)) > self.max_bytes:
            return 413, "Request exceeds the maximum size"
        parts = nested(body.get("messages") or body["input"])
        images = sum(part.get("type") in IMAGE_TYPES for part in parts)
        if images > self.max_images:
            return 400, f"Too much media: 0 document pages + {images} images > {self.max_images}"
        return None

    def _next_reply(self, request):
        with self._lock:
            step = next(self._steps, None)
        require(step is not None, "The test's script has no reply left.")
        reply = step(request) if callable(step) else step
        return say(reply) if isinstance(reply, str) else reply

    def _send(self, api, request, reply):
        request.status = reply.status
        if reply.status != 200:
            headers = {} if reply.retry_after is None else {"Retry-After": str(reply.retry_after)}
            phrase = "Overloaded" if reply.status == 529 else HTTPStatus(reply.status).phrase
            return reply.status, headers, api.error(reply.status, reply.text or phrase)
        serial = next(self._serials)
        calls = [replace(c, id=c.id or f"call_{serial}_{n}") for n, c in enumerate(reply.calls)]
        request.cached = self._cache.use(request)
        response = api.respond(request, replace(reply, calls=tuple(calls)), serial)
        if not request.body.get("stream"):
            return 200, {}, response
        events = list(api.stream(request, response))
        if reply.ends in ("closed", "stalled"):
            deltas = [n for n, event in enumerate(events) if re.search(TEXT_DELTA, event)]
            events = events[: deltas[len(deltas) // 2] + 1]
        return 200, {STALLS: "yes"} if reply.ends == "stalled" else {}, events


def count_request(request):
    require(len(set(request.tools)) == len(request.tools), "tools: Tool names must be unique.")
    schemas = sum(count(compact(tool)) for tool in request.body.get("tools") or [])
    return schemas + sum(message.tokens for message in request.messages)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        status, extra, answer = self.server.provider.answer(urlsplit(self.path).path, headers, body)
        is_stream = isinstance(answer, list)
        data = ("".join(answer) if is_stream else json.dumps(answer)).encode()
        kind = "text/event-stream" if is_stream else "application/json"
        self.send_response(status)
        length = len(data) + (STALLS in extra)
        for name, value in {"Content-Type": kind, "Content-Length": length, **extra}.items():
            self.send_header(name, str(value))
        try:
            self.end_headers()
            self.wfile.write(data)
            if STALLS in extra:
                self.server.provider._closing.wait()
        except ConnectionError:
            pass  # The client gave up, as it does in tests of timeouts and interruptions.

    def log_message(self, *arguments):
        pass
