"""What happens during a turn, for the terminal and the web page to show."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Literal, get_args

from pydantic import TypeAdapter

from midfold.notices import Notice, Reading, Waiting


@dataclass(frozen=True)
class Briefed:
    """Code put computed facts before the question."""

    subject: str
    text: str
    counts: tuple[int, int, int] | None = None  # of a summary: its traces, spans and errors


@dataclass(frozen=True)
class ToolCalled:
    id: str
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class ToolReturned:
    id: str
    name: str
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Text:
    """The next piece of a draft, not yet checked. Any later event that is saved ends the draft."""

    text: str


@dataclass(frozen=True)
class Rejected:
    """The draft failed its check and went back to the model."""

    unverified: tuple[str, ...]


@dataclass(frozen=True)
class FoldedRange:
    """Neighbouring messages that the engine treated alike, and did not show whole."""

    first: str
    last: str
    messages: int
    action: str
    full_tokens: int
    reason: str


@dataclass(frozen=True)
class Fitted:
    """The engine made the view for the next request."""

    tokens: int
    budget: int
    history_tokens: int
    parts: dict[str, int]
    folds: tuple[FoldedRange, ...]


@dataclass(frozen=True)
class Subagent:
    name: str
    task: str
    state: Literal["started", "working", "done", "failed"]
    event: "Event | None" = None  # what it did, while working


Event = Briefed | ToolCalled | ToolReturned | Text | Rejected | Fitted | Subagent | Notice
Passing = Text | Waiting | Reading  # Shown as they happen, and not saved.
Listener = Callable[[Event], None]
_READERS: dict[str, TypeAdapter[Event]] = {it.__name__: TypeAdapter(it) for it in get_args(Event)}


def as_json(event: Event) -> dict[str, Any]:
    """The event's fields, and its class's name under "type"."""
    fields = {"type": type(event).__name__, **asdict(event)}
    if isinstance(event, Subagent) and event.event:
        fields["event"] = as_json(event.event)
    return fields


def from_json(saved: dict[str, Any]) -> Event:
    inner = saved.get("event")
    return _READERS[saved["type"]].validate_python({**saved, "event": inner and from_json(inner)})
