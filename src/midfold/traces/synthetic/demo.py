"""The demo: an hour and a half of the shop, with a bad release and a few wasteful requests."""

from collections.abc import Iterator

from midfold.traces.log import LogRecord
from midfold.traces.span import Span
from midfold.traces.synthetic.assistant import WRITER, ShopRequest, prompt_tokens
from midfold.traces.synthetic.corpus import trace_at
from midfold.traces.synthetic.dialogue import SYSTEM_PROMPT
from midfold.traces.synthetic.faults import (
    REFUND,
    AgentLoop,
    ContextGrowth,
    ErrorCascade,
    NPlusOne,
    RetryStorm,
)
from midfold.traces.synthetic.recorder import OpenSpan

SEED, TRACES = 7, 280
RELEASED_AT = 200  # the position of the first request that meets the bad release
TIMEOUT_RATE = 0.15
PAGES, PAGES_PER_NOTE = 14, 4


class AfterRelease(ErrorCascade):
    """The payment service leaks connections. Refunds wait for one, and some give up."""

    topic = None

    def call_service(self, tool: OpenSpan) -> None:
        if self.exchange.topic is REFUND and self.rng.random() < TIMEOUT_RATE:
            super().call_service(tool)
        else:
            ShopRequest.call_service(self, tool)

    def serve(self) -> OpenSpan:
        server = super().serve()
        if self.exchange.topic is REFUND:
            waiting = self.rng.randrange(5, 30)
            self.tracer.log("WARN", f"all 20 connections are in use, {waiting} requests waiting")
            self.tracer.work(2_000)
        return server


class CacheBreak(ContextGrowth):
    """The agent notes its progress in the system prompt, which spoils the prompt cache."""

    planner = WRITER
    cached_tokens = 0

    def use_tools(self) -> None:
        for page in range(1, PAGES + 1):
            if page % PAGES_PER_NOTE == 0:
                progress = f"{SYSTEM_PROMPT} You have read {page - 1} pages of past tickets."
                self.messages[0] = {"role": "system", "content": progress}
                self.cached_tokens = 0
            self.take_step("list_past_tickets", {"page": page})

    def read_cache(self) -> int:
        """Each prompt is cached whole for the next."""
        cached, self.cached_tokens = self.cached_tokens, prompt_tokens(self.messages)
        return cached


WASTEFUL = {77: AgentLoop, 165: RetryStorm, 24: NPlusOne, 37: CacheBreak}


def demo_records() -> Iterator[Span | LogRecord]:
    for position in range(TRACES):
        usual = ShopRequest if position < RELEASED_AT else AfterRelease
        trace = trace_at(SEED, position, WASTEFUL.get(position, usual))
        yield from trace.spans
        yield from trace.logs
