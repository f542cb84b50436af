"""Between a framework's messages and the engine's: each is read once, and written back by block."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from datetime import datetime
from itertools import compress, count
from operator import ne
from typing import Any, Generic, TypeVar

from midfold.context.core.log import plain
from midfold.formats.content import text_in
from midfold.formats.message import Raw, Unchanging

M = TypeVar("M")
T = TypeVar("T")
Block = Mapping[str, Any]

_IMMUTABLE = {str, int, float, bool, bytes, type(None), datetime, type}
_EMPTY: dict[type, Any] = {
    dict: {},
    list: [],
}  # Most fields are, and one copy stays in the CPU's cache.


class Conversions(Generic[T]):
    """Converts only the messages that are new or edited, in place too."""

    def __init__(self) -> None:
        self._states: list[Any] = []
        self._converted: list[T] = []

    def of(
        self,
        messages: Sequence[M],
        states: Callable[[Sequence[M]], Iterator[Any]],
        convert: Callable[[int], T],
    ) -> list[T]:
        """`states` gives all that `convert` reads of each message."""
        del self._states[len(messages) :], self._converted[len(messages) :]
        try:
            edited = list(compress(count(), map(ne, states(messages), self._states)))
        except Exception:  # A tool may return anything, such as an array.
            edited = list(compress(count(), map(_differ, states(messages), self._states)))
        for position in [*edited, *range(len(self._states), len(messages))]:
            self._converted[position : position + 1] = [convert(position)]
            self._states[position : position + 1] = map(_snapshot, states([messages[position]]))
        return list(self._converted)


def unchanging(chat: Raw) -> Unchanging:
    """A copy that shares nothing with the framework's message."""
    return Unchanging(plain(chat))


def _snapshot(value: Any) -> Any:
    """A deep copy that shares its texts, so that comparing them takes no time."""
    kind = type(value)
    if kind in _IMMUTABLE:
        return value
    if kind in _EMPTY and not value:
        return _EMPTY[kind]
    if kind is dict:
        return {key: _snapshot(child) for key, child in value.items()}
    if kind in (list, tuple):
        return kind(map(_snapshot, value))
    try:
        if not (is_dataclass(value) and hasattr(value, "__dict__")):
            return copy.deepcopy(value)
        twin = object.__new__(kind)
        vars(twin).update(_snapshot(vars(value)))
        return twin
    except Exception:  # Equal to nothing, so its message is read each time.
        return object()


def _differ(state: Any, snapshot: Any) -> bool:
    try:
        return bool(state != snapshot)
    except Exception:
        return True


def replacements(whole: Sequence[Block], shown: Sequence[Block]) -> Iterator[Sequence[Block]]:
    """For each block of a message, the view's blocks that take its place.

    The engine keeps their order. It may drop a block, shrink one, or put in a text of its own.
    """
    start = 0
    for number, block in enumerate(whole, 1):
        is_text = text_in(block) is not None
        places = range(start, min(start + 1, len(shown)) if is_text else len(shown))
        end = next((at + 1 for at in places if _stands_for(shown[at], block)), start)
        yield shown[start : end if number < len(whole) else None]
        start = end


def _stands_for(shown: Block, block: Block) -> bool:
    if text_in(block) is not None:
        return text_in(shown) is not None
    return shown == block or (bool(_id_of(block)) and _id_of(shown) == _id_of(block))


def _id_of(block: Block) -> tuple[str, str] | None:
    inner = block.get("value") or block  # LangChain wraps a block that it has no form for.
    id = inner.get("tool_use_id") or inner.get("tool_call_id") or inner.get("id")
    return (inner.get("type", ""), id) if id else None
