"""Finds the other entries that say what one entry says, which must be forgotten with it."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from midfold.memory.entry import Entry, wording
from midfold.memory.relevance import is_unique_id
from midfold.memory.repository import MemoryRepository
from midfold.memory.trust import FRAMING, allowed_rewording
from midfold.text.terms import all_terms, keywords, query_terms, terms

MIN_DISTINCTIVE_TERMS = 3
SAMPLED_TERMS = 16
TURN_REACH = 12  # messages on either side, in which the rest of a turn is looked for

_UNICODE_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")  # as in a tool call's JSON


class Statement:
    """What an entry says, and the ways in which another text can say it too."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.terms = [term for term in query_terms(entry.text) if term not in FRAMING]
        self.ids = set(filter(is_unique_id, self.terms))
        words = self.terms if entry.kind == "note" else keywords(entry.text)
        # Or else it could turn up in any text by chance, as "ok" does.
        self.is_distinctive = bool(self.ids) or len(words) >= MIN_DISTINCTIVE_TERMS
        self.is_question = entry.text.rstrip().endswith(("?", "\uff1f", "\u061f"))
        self._wording = wording(entry.text)
        self._reach = 2 * len(terms(entry.text)) + 6  # in terms, for the words that frame it

    def may_be_in(self, text: str) -> bool:
        """A quick test of lower-case text or stored terms, which errs towards yes."""
        sample = self.terms[:SAMPLED_TERMS]
        if not self._wording.isascii() or self._wording in text:
            return True
        has_id = any(id in text for id in self.ids)
        return has_id or 2 * sum(term in text for term in sample) >= len(sample)

    def is_repeated_in(self, text: str) -> bool:
        """Word for word. A note may be reworded a little, as a model does when it uses one."""
        if wording(text) == self._wording:
            return True
        if not self.is_distinctive or not self.may_be_in(text.casefold()):
            return False
        if self._phrase in f" {' '.join(all_terms(_unescaped(text)))} ":
            return True
        return self.entry.kind == "note" and self.is_restated_in(text)

    def is_restated_in(self, text: str) -> bool:
        """Whether nearly all its terms, and all its values, stand close together there."""
        found, wanted = terms(_unescaped(text)), set(self.terms)
        allowed = allowed_rewording(wanted)
        if len(wanted.difference(found)) > allowed:
            return False
        starts = (at for at, term in enumerate(found) if term in wanted)
        missing = (wanted.difference(found[at : at + self._reach]) for at in starts)
        return any(len(each) <= allowed and all(map(str.isalpha, each)) for each in missing)

    def is_echoed_in(self, text: str) -> bool:
        """An echo says little more, unlike an answer, which also takes up the request's words."""
        is_brief = bool(self.ids) or len(terms(text)) <= self._reach
        return is_brief and len(self.terms) > 1 and self.is_restated_in(text)

    def is_argument_of(self, entry: Entry) -> bool:
        """As in the tool call that saved a note."""
        text = wording(_unescaped(entry.text))
        quoted = (f'"{self._wording}{stop}"' for stop in ("", ".", "!"))
        return entry.source == "tool" and " " in self._wording and any(q in text for q in quoted)

    def likeness(self, text: str) -> float:
        """The share of its terms that the text holds, with a half more for holding its ids."""
        held = set(self.terms).intersection(terms(_unescaped(text)))
        share = len(held) / max(1, len(self.terms))
        if self.ids and self.ids <= held:
            return share + 0.5
        return share if len(held) > 1 or share == 1 else 0.0  # One word in common is chance.

    @cached_property
    def _phrase(self) -> str:
        return f" {' '.join(all_terms(self.entry.text))} "


def find_twins(repository: MemoryRepository, entry: Entry) -> tuple[list[Statement], list[Entry]]:
    """What is to be forgotten: its statement and those of the notes that it made; every entry."""
    statements = [Statement(entry)]
    found = {each.id: each for each in [entry, *_repeats(repository, statements[0])]}
    for note in _notes_made_by(repository, statements[0]):
        twins = {each.id: each for each in [note.entry, *_repeats(repository, note)]}
        if entry.id in twins:
            statements.append(note)
            found |= twins
    return statements, list(found.values())


def _notes_made_by(repository: MemoryRepository, said: Statement) -> Iterator[Statement]:
    """Perhaps. Not those that it asks about, or that a reply repeats in some later conversation."""
    entry = said.entry
    could_make_any = entry.source != "assistant" and entry.kind == "message"
    if entry.kind != "note":
        for note in map(Statement, repository.select("kind = 'note'", []).values()):
            is_made_there = entry.conversation and entry.conversation in note.entry.conversations
            is_alike = note.may_be_in(entry.text.casefold()) and not said.is_question
            is_same = wording(note.entry.text) == wording(entry.text)
            if is_made_there or is_same or (could_make_any and is_alike):
                yield note


def _repeats(repository: MemoryRepository, said: Statement) -> Iterator[Entry]:
    """Never a note: each was kept by a choice of its own."""
    entry = said.entry
    candidates = [each for each in repository.scan(said.may_be_in) if each.kind != "note"]
    repeats = [e for e in candidates if any(map(said.is_repeated_in, (e.text, e.question)))]
    yield from repeats
    if entry.kind == "note":
        for turn, is_saved_there in _turns_that_made(repository, said, candidates):
            for each in turn:
                is_request = is_saved_there and each.source == "user"
                if is_request or said.is_argument_of(each) or said.likeness(each.text) >= 0.5:
                    yield each
    elif entry.kind == "message" and not said.is_question:
        yield from (each for each in _turn(repository, entry) if said.is_echoed_in(each.text))


def _turns_that_made(
    repository: MemoryRepository, note: Statement, candidates: Iterable[Entry]
) -> Iterator[tuple[list[Entry], bool]]:
    """A note may be a paraphrase, so its turn is known by the call that saved it (True), or else
    by the user's message that is most like it, in each conversation that could have made it.
    """
    requests: dict[str | None, list[Entry]] = {}
    for each in candidates:
        if note.is_argument_of(each):
            yield _turn(repository, each), True
        elif each.source == "user" and _could_have_made(each, note):
            requests.setdefault(each.conversation, []).append(each)
    for alike in requests.values():
        request = max(alike, key=lambda each: note.likeness(each.text))
        if request.conversation in note.entry.conversations or not Statement(request).is_question:
            yield _turn(repository, request), False


def _could_have_made(request: Entry, note: Statement) -> bool:
    likeness = note.likeness(request.text)
    if request.conversation in note.entry.conversations:
        return likeness >= 0.5
    if likeness < 1 or not (note.ids or note.is_echoed_in(request.text)):
        return False
    # A word or two turn up in other statements by chance, so those must say little else.
    return note.is_distinctive or Statement(request).likeness(note.entry.text) >= 0.5


def _turn(repository: MemoryRepository, message: Entry) -> list[Entry]:
    """From the user's message at or before this one, up to the user's next."""
    at = message.position or 0
    turn: list[Entry] = []
    for each in repository.select(
        "conversation = ? AND segment = ? AND position BETWEEN ? AND ? ORDER BY position",
        [message.conversation, message.segment, at - TURN_REACH, at + TURN_REACH],
    ).values():
        if each.source == "user":
            if (each.position or 0) > at:
                break
            turn = []
        turn.append(each)
    return turn


def _unescaped(text: str) -> str:
    return _UNICODE_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text).replace('\\"', '"')
