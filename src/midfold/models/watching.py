"""Watches each request: says when it is slow, retries what may pass, and gives up on silence."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import tenacity
from pydantic_ai.capabilities import TRANSIENT_MODEL_ERRORS
from pydantic_ai.exceptions import ModelAPIError, ModelConnectionError, ModelHTTPError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from midfold.models.truncation import TruncationCheck, prompt_tokens
from midfold.notices import Retrying, Waiting, notify

T = TypeVar("T")

NOTICE_SECONDS = 10
RETRIES = 5
FIRST_DELAY, MAX_DELAY = 0.5, 60
TIMEOUT_VARIABLE = "MIDFOLD_MODEL_TIMEOUT"
MIN_TIMEOUT = 120
# Tokens a second, well under what is usual. A server says nothing while it reads, nor, often,
# while its model thinks or writes a call.
HOSTED_WRITING, SLOW_WRITING, SLOW_READING = 40, 2, 5


class Stalled(ModelAPIError):
    def __init__(self, model_name: str, seconds: float) -> None:
        super().__init__(model_name, f"It sent nothing for {seconds:g} s.")
        self.seconds = seconds


class BrokenStream(ModelAPIError):
    """What was streamed is void. The request may be made again."""


@dataclass(frozen=True)
class Patience:
    """How long a server may be silent."""

    seconds: float | None = None  # as the user set it
    is_slow: bool = False  # It may be running on a CPU.

    def limit(self, prompt: int, output: int) -> float:
        if self.seconds:
            return self.seconds
        if self.is_slow:
            return MIN_TIMEOUT + prompt // SLOW_READING + output // SLOW_WRITING
        return max(MIN_TIMEOUT, output // HOSTED_WRITING)


class WatchedModel(WrapperModel):
    def __init__(self, wrapped: Model, patience: Patience, may_truncate: bool) -> None:
        super().__init__(wrapped)
        self._patience, self._may_truncate = patience, may_truncate
        self._check_was_read = TruncationCheck()

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        sent, limit = self._measure(messages, model_settings, model_request_parameters)
        send = partial(self.wrapped.request, messages, model_settings, model_request_parameters)
        response = await self._retried(send, limit)
        self._check_was_read(response, sent)
        return response

    @asynccontextmanager
    async def request_stream(self, *arguments: Any, **more: Any) -> AsyncIterator[StreamedResponse]:
        sent, limit = self._measure(*arguments[:3])
        async with AsyncExitStack() as stack:
            stream = await self._retried(
                lambda: stack.enter_async_context(self.wrapped.request_stream(*arguments, **more)),
                limit,
            )
            # In place, since pydantic-ai keeps its own state on the stream.
            events = partial(self._events, stream, stream._get_event_iterator(), sent, limit)
            stream._get_event_iterator = events  # type: ignore[method-assign]
            yield stream

    def _measure(
        self, messages: list[ModelMessage], settings: Any, parameters: ModelRequestParameters
    ) -> tuple[int, float]:
        sent = prompt_tokens(messages, parameters) if self._may_truncate else 0
        return sent, self._patience.limit(sent, (settings or {}).get("max_tokens", 0))

    async def _retried(self, send: Callable[[], Awaitable[T]], limit: float) -> T:
        def announce(state: tenacity.RetryCallState) -> None:
            cause, delay = _cause(_failure(state)), state.upcoming_sleep
            notify(Retrying(self.model_name, cause, delay, state.attempt_number, RETRIES))

        async def attempt() -> T:
            return await self._in_time(send(), limit)

        return await tenacity.AsyncRetrying(
            retry=_may_pass,
            wait=_delay,
            stop=tenacity.stop_after_attempt(RETRIES + 1),
            before_sleep=announce,
            reraise=True,
        )(attempt)

    async def _events(
        self, stream: StreamedResponse, events: AsyncIterator[T], sent: int, limit: float
    ) -> AsyncIterator[T]:
        try:
            while event := await self._in_time(anext(events, None), limit):
                yield event
        except TRANSIENT_MODEL_ERRORS as error:
            raise BrokenStream(self.model_name, "broke off its reply") from error
        if not stream.cancelled and not _has_ended(stream):
            raise BrokenStream(self.model_name, "closed the stream before the end of its reply")
        try:
            self._check_was_read(stream.get(), sent)
        except ModelHTTPError as error:
            raise BrokenStream(self.model_name, "read only a part of the prompt") from error

    async def _in_time(self, work: Awaitable[T], limit: float) -> T:
        try:
            async with asyncio.timeout(limit) as timeout:
                with _reporting(self.model_name, limit):
                    return await work
        except TimeoutError:
            if timeout.expired():
                raise Stalled(self.model_name, limit) from None
            raise


@contextmanager
def _reporting(model: str, limit: float) -> Iterator[None]:
    timer: asyncio.TimerHandle

    def report(seconds: float) -> None:
        nonlocal timer
        timer = loop.call_later(NOTICE_SECONDS, report, seconds + NOTICE_SECONDS)
        notify(Waiting(model, seconds, limit))

    loop = asyncio.get_running_loop()
    timer = loop.call_later(NOTICE_SECONDS, report, NOTICE_SECONDS)
    try:
        yield
    finally:
        timer.cancel()


def _has_ended(stream: StreamedResponse) -> bool:
    """Where Chat Completions gave no finish reason, pydantic-ai makes one up."""
    if stream.state == "incomplete":
        return False
    is_stated = "finish_reason" in (stream.provider_details or {})
    return is_stated or stream.finish_reason == "content_filter" or stream.usage.output_tokens > 0


def _failure(state: tenacity.RetryCallState) -> Any:
    return state.outcome and state.outcome.exception()


def _may_pass(state: tenacity.RetryCallState) -> bool:
    error = _failure(state)
    is_final = getattr(error, "provider_retry_hint", None) is False
    return isinstance(error, TRANSIENT_MODEL_ERRORS) and not is_final and _delay(state) <= MAX_DELAY


def _delay(state: tenacity.RetryCallState) -> float:
    """As the server asks. Otherwise with jitter, so that subagents do not all return at once."""
    error: ModelAPIError = _failure(state)
    if error.retry_after is not None:
        return error.retry_after
    with suppress(KeyError, ValueError):  # pydantic-ai reads whole seconds only.
        return max(0.0, float((getattr(error, "headers", None) or {})["retry-after"]))
    return FIRST_DELAY * 2.0 ** (state.attempt_number - 1) * random.uniform(0.75, 1)


def _cause(error: Exception) -> str:
    if isinstance(error, ModelHTTPError):
        return f"answered {error.status_code}"
    return "cannot be reached" if isinstance(error, ModelConnectionError) else "gave no reply"
