"""Finds the ids in a text, and the spans that they name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from midfold.text.terms import is_identifier
from midfold.traces.span import Span
from midfold.traces.store.base import Selection
from midfold.traces.store.span_store import SpanStore

MIN_PREFIX = 6
MIN_BARE_DIGITS = 8  # A shorter number too often starts some id by chance.

_WORD = re.compile(
    r"(?i)(?:(?:span|trace)(?:_id)?[_-](?=[0-9a-f]{6,}\b))?([a-z0-9]+(?:[_-][a-z0-9]+)*)"
)
_HEX = re.compile(
    r"(?i)(?:0x)?[0-9a-f]{8,}|(?=[a-f]*\d)[0-9a-f]{6,7}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)
_DATE_OR_MEASURE = re.compile(r"[\d-]+(?:[a-zµ]{0,2}|-[a-z]+)|[\d-]+T\d\d")
_LABEL = re.compile(r"(?i)(?:\b(?:span|trace)s?(?:[ _]?ids?)?|\bid)(?: is)?[ :=#*`'\"(\[_-]+$")


@dataclass(frozen=True)
class Mention:
    """A word that may be an id."""

    word: str
    end: int
    label: str  # the "span", "trace id" or "id" that it follows, if any
    is_code: bool = False  # in backticks

    @property
    def called_span(self) -> bool:
        return self.label.lower().startswith("span")

    @property
    def is_binary(self) -> bool:
        return bool(_HEX.fullmatch(self.word)) and not self.word.isdigit()

    @property
    def looks_like_id(self) -> bool:
        """Stricter than `is_identifier`, since a word taken for an id may be marked as false."""
        if self.word.isdigit():
            return len(self.word) >= 16  # A shorter one is checked as a figure.
        digits = sum(map(str.isdigit, self.word))
        is_meant = (bool(self.label) and digits >= 2) or (len(self.word) >= 12 and digits >= 4)
        is_candidate = is_identifier(self.word) and not _DATE_OR_MEASURE.fullmatch(self.word)
        return self.is_binary or (is_candidate and is_meant)

    @property
    def may_start_id(self) -> bool:
        """One hex prefix in 17 has only digits in its first six places."""
        is_marked = bool(self.label) or self.is_code or len(self.word) >= MIN_BARE_DIGITS
        is_digits = self.word.isdigit() and is_marked
        return len(self.id) >= MIN_PREFIX and (self.looks_like_id or is_digits)

    @property
    def id(self) -> str:
        """Binary ids are stored as lower-case hex."""
        return self.word.lower().removeprefix("0x") if self.is_binary else self.word


def mentions(text: str) -> Iterator[Mention]:
    for found in _WORD.finditer(text):
        before = text[max(0, found.start(1) - 24) : found.start(1)]
        label = _LABEL.search(before)
        mention = Mention(found[1], found.end(), label[0] if label else "", before.endswith("`"))
        is_plain_word = found[1].isalpha() and found[1].islower()
        if mention.looks_like_id or mention.may_start_id or (mention.label and not is_plain_word):
            yield mention


def find_span(store: SpanStore, mention: Mention) -> Span | None:
    """The span with this id, or the only one whose id starts so."""
    found = store.find(Selection(span_ids={mention.id, mention.word}), order="slowest", limit=1)
    if not found and mention.may_start_id:
        found = store.find(Selection(id_prefix=mention.id), limit=4)
        found = [span for span in found if span.span_id.startswith(mention.id)]
    return found[0] if len({span.span_id for span in found}) == 1 else None


def find_trace(store: SpanStore, mention: Mention) -> str | None:
    selection = Selection(trace_ids={mention.id, mention.word})
    if mention.may_start_id:
        selection = Selection(id_prefix=mention.id)
    ids = (span.trace_id for span in store.find(selection, limit=4))
    return next((each for each in ids if each.lower().startswith(mention.id.lower())), None)
