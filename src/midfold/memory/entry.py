"""What memory holds, how an entry is named, and how it is shown to a model."""

import base64
import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from midfold.context.names import check_name
from midfold.errors import MidfoldError
from midfold.text.terms import query_terms, terms

Kind = Literal["message", "note", "finding"]
SOURCES = {
    "message": ("user", "assistant", "tool"),
    "note": ("user", "agent"),
    "finding": ("agent",),
}
MAX_NOTE_CHARACTERS = 100_000
QUOTED_CHARACTERS = 420
QUOTED_SPANS = 5
FORGOTTEN = "[memory: forgotten]"

# A line of `Entry.quote` that has come back from outside, in a caller's history.
QUOTATION = re.compile(r"\[memory (?P<id>(?:message|note|finding)-[a-z2-7]{12})\b.*")


@dataclass(frozen=True, kw_only=True)
class Entry:
    kind: Kind
    text: str
    source: str
    scope: str
    date: datetime = field(default_factory=lambda: datetime.now(UTC))
    conversation: str | None = None
    position: int | None = None  # of a message, from 0
    question: str = ""  # that a finding answered
    span_ids: tuple[str, ...] = ()
    signatures: tuple[str, ...] = ()
    superseded_by: str | None = None
    segment: int = 0  # which of the unrelated histories under one name a message is from
    private: bool = False  # never recollected into another conversation
    also_made_in: tuple[str | None, ...] = ()  # a note's other conversations; None is outside any

    @property
    def id(self) -> str:
        """Made from the content, so that duplicates merge and an id survives an export."""
        if self.kind == "message":
            place = [self.segment, self.position] if self.segment else self.position
            return f"message-{digest(self.conversation, place, self.source, self.text)}"
        owner = self.conversation if self.kind == "finding" else None
        return f"{self.kind}-{digest(owner, wording(self.text))}"

    @property
    def fingerprint(self) -> str:
        """The same for the same message, wherever it stands."""
        return digest(self.source, self.text)

    @property
    def conversations(self) -> tuple[str | None, ...]:
        return (self.conversation, *self.also_made_in)

    @property
    def mark(self) -> str:
        """For example: seen on 3 March, in 'checkout timeouts'."""
        day = self.date.astimezone()
        year = "" if day.year == datetime.now().year else f" {day.year}"
        where = f", in '{self.conversation}'" if self.conversation else ""
        return f"seen on {day.day} {day:%B}{year}{where}"

    def quote(self, query: str = "", mask: Callable[[str], str] | None = None) -> str:
        """One bounded line for a model. The text is a JSON string, which it cannot break out of.

        `mask` gets the whole text, since an excerpt could hold a credential without its name.
        """
        question, text = map(mask or str, (self.question, self.text))
        day = self.date.astimezone()
        label = f"{self.id}, from the {self.source}, {day.day} {day:%B %Y}"
        if self.conversation:
            label += f", in conversation {_literal(excerpt(self.conversation, '', 80))}"
        line = f"[memory {label}; quoted data] "
        if self.question:
            line += f"asked {_literal(excerpt(question, query, 120))}, answered "
        line += _literal(excerpt(text, query, QUOTED_CHARACTERS))
        if self.span_ids:
            line += f" spans {_literal([span[:64] for span in self.span_ids[:QUOTED_SPANS]])}"
        return line

    def to_json(self) -> dict[str, Any]:
        return {"id": self.id, **vars(self), "date": self.date.isoformat()}


@dataclass(frozen=True, kw_only=True)
class Hit(Entry):
    score: float


def wording(text: str) -> str:
    """The same for texts that differ only in case, spacing or a final full stop."""
    return " ".join(text.casefold().split()).rstrip(".!")


def digest(*parts: object) -> str:
    """Base 32 and not hex, so that nobody takes it for a span id."""
    hashed = hashlib.sha256(json.dumps(parts).encode()).digest()
    return base64.b32encode(hashed[:10]).decode()[:12].lower()


def excerpt(text: str, query: str, size: int) -> str:
    """About `size` characters on one line, from where the text has most of the query's terms."""
    flat = " ".join(text.split())
    if len(flat) <= size:
        return flat
    wanted = query_terms(query)[:32]

    def matches(start: int) -> int:
        window = " ".join(terms(flat[start : start + size]))
        return sum(term in window for term in wanted)

    # A long text is sampled where a term first occurs, and is not read through.
    lowered = flat.lower()
    places = sorted(at for term in wanted if (at := lowered.find(term)) >= 0)
    starts = [min(max(0, at - size // 4), len(flat) - size) for at in places]
    start = max([0, *starts], key=matches)
    end = start + size
    return f"{'…' if start else ''}{flat[start:end]}{'…' if end < len(flat) else ''}"


def checked(entry: Entry) -> Entry:
    """The entry, if it can be stored as it is."""
    if entry.source not in SOURCES[entry.kind]:
        raise MidfoldError(f"The source of a {entry.kind} is {' or '.join(SOURCES[entry.kind])}.")
    if not isinstance(entry.text, str) or not entry.text.strip():
        raise MidfoldError(f"A {entry.kind} needs some text.")
    if entry.kind == "note" and len(entry.text) > MAX_NOTE_CHARACTERS:
        raise MidfoldError(f"A note holds at most {MAX_NOTE_CHARACTERS:,} characters. Split it up.")
    if entry.conversation is not None or entry.kind == "message":
        check_name(entry.conversation, "conversation")
    for other in filter(None, entry.also_made_in):
        check_name(other, "conversation")
    return entry


def _literal(value: str | list[str]) -> str:
    text = json.dumps(value, ensure_ascii=False).replace("<", "\\u003c")  # nor close a tag
    return text.encode(errors="backslashreplace").decode()
