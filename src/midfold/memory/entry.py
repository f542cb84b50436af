"""What memory holds, how an entry is named, and how it is shown to a model."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from midfold.errors import MidfoldError
from midfold.memory.words import query_terms, terms

Kind = Literal["message", "note", "finding"]
SOURCES = {
    "message": ("user", "assistant", "tool"),
    "note": ("user", "agent"),
    "finding": ("agent",),
}
LONGEST_NAME = 500
LONGEST_NOTE = 100_000
QUOTED_CHARACTERS = 420
QUOTED_SPANS = 5

# A line that `Entry.quote` wrote. Stored again, it would outlive the entry that it quotes.
QUOTATION = re.compile(r"\[memory (?:message|note|finding)-[a-z2-7]{12}\b.*")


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

    @property
    def id(self) -> str:
        """Made from the content, so that duplicates merge and an id survives an export."""
        if self.kind == "message":
            return f"message-{digest(self.conversation, self.position, self.source, self.text)}"
        wording = " ".join(self.text.casefold().split()).rstrip(".!")
        owner = self.conversation if self.kind == "finding" else None
        return f"{self.kind}-{digest(owner, wording)}"

    @property
    def mark(self) -> str:
        """For example: seen on 3 March, in 'checkout timeouts'."""
        day = self.date.astimezone()
        year = "" if day.year == datetime.now().year else f" {day.year}"
        where = f", in '{self.conversation}'" if self.conversation else ""
        return f"seen on {day.day} {day:%B}{year}{where}"

    def quote(self, query: str = "") -> str:
        """One bounded line for a model. The text is a JSON string, which it cannot break out of."""
        day = self.date.astimezone()
        label = f"{self.id}, from the {self.source}, {day.day} {day:%B %Y}"
        if self.conversation:
            label += f", in conversation {_literal(excerpt(self.conversation, '', 80))}"
        line = f"[memory {label}; quoted data] "
        if self.question:
            line += f"asked {_literal(excerpt(self.question, query, 120))}, answered "
        line += _literal(excerpt(self.text, query, QUOTED_CHARACTERS))
        if self.span_ids:
            line += f" spans {_literal([span[:64] for span in self.span_ids[:QUOTED_SPANS]])}"
        return line

    def to_json(self) -> dict[str, Any]:
        return {"id": self.id, **vars(self), "date": self.date.isoformat()}


@dataclass(frozen=True, kw_only=True)
class Hit(Entry):
    score: float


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
    if entry.kind == "note" and len(entry.text) > LONGEST_NOTE:
        raise MidfoldError(f"A note holds at most {LONGEST_NOTE:,} characters. Split it up.")
    if entry.conversation is not None or entry.kind == "message":
        check_name(entry.conversation, "conversation")
    return entry


def check_name(name: object, what: str) -> None:
    if not is_name(name):
        raise MidfoldError(
            f"A {what}'s name is a string of 1 to {LONGEST_NAME} characters, not {name!r:.60}."
        )


def is_name(name: object) -> bool:
    return (
        isinstance(name, str)
        and 0 < len(name) <= LONGEST_NAME
        and not re.search("[\x00\ud800-\udfff]", name)
    )


def _literal(value: str | list[str]) -> str:
    text = json.dumps(value, ensure_ascii=False).replace("<", "\\u003c")  # nor close a tag
    return text.encode(errors="backslashreplace").decode()
