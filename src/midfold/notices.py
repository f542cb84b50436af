"""Word of a request that is taking its time, for whoever is waiting on it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Waiting:
    """The model's server has sent nothing for `seconds`, and is given up on at `limit`."""

    model: str
    seconds: float
    limit: float


@dataclass(frozen=True)
class Reading:
    """The local model's progress through the part of its prompt that is not cached."""

    model: str
    read: int
    tokens: int


@dataclass(frozen=True)
class Retrying:
    """The request is made again after `delay` seconds."""

    model: str
    cause: str  # what the model did, as in "answered 503"
    delay: float = 0
    attempt: int = 1
    attempts: int = 1


Notice = Waiting | Reading | Retrying
_listener: ContextVar[Callable[[Notice], None]] = ContextVar("listener", default=lambda it: None)


def notify(notice: Notice) -> None:
    _listener.get()(notice)


@contextmanager
def listening(listener: Callable[[Notice], None]) -> Iterator[None]:
    """Hears of this task's requests, and those of the tasks that it starts."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
