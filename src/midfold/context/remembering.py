"""A conversation's use of long-term memory, which is built on the engine and so is not imported."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Protocol, Self

from midfold.context.core.layout import Insert, Layout
from midfold.context.core.log import Log, Mask, plain
from midfold.context.core.notes import NoteLine
from midfold.context.retrieval.bring_back import QUERY_CHARACTERS
from midfold.formats.message import Edit, Raw
from midfold.store.database import Database
from midfold.text.terms import terms

MAX_MEMORIES = 3


class Quotable(Protocol):
    @property
    def id(self) -> str: ...

    def quote(self, query: str = "", mask: Mask | None = None) -> str: ...


class LongTermMemory(Protocol):
    """What a session asks of `midfold.Memory`."""

    @property
    def scope(self) -> str: ...

    @property
    def is_scope_named(self) -> bool: ...

    def in_scope(self, scope: str) -> Self: ...

    def attach_log(self, database: Database) -> Sequence[str]: ...

    def forgotten_in(self, conversation: str, messages: Iterable[Any]) -> set[int]: ...

    def holds(self, conversation: str, messages: list[Raw]) -> bool: ...

    def index(self, conversation: str, messages: Any, *, private: bool) -> object: ...

    def relevant(self, text: str, *, exclude: str | None, limit: int) -> Sequence[Quotable]: ...

    def get(self, id: str) -> Quotable | None: ...

    def without_forgotten(self, text: str) -> str: ...


@dataclass(frozen=True)
class Remembering:
    """A conversation that `is_alone` may be anyone's: it draws on no other, and none on it."""

    memory: LongTermMemory
    log: Log
    is_alone: bool

    def follow(self, messages: Iterable[Any]) -> None:
        """Give the log this history, less what `recall` quoted from entries now forgotten."""
        log, messages = self.log, list(messages)
        log.follow(messages)
        for entry in [each for each in log.entries if each.has_recall]:
            texts = tuple(result.text for result in entry.message.results)
            if (kept := tuple(map(self.memory.without_forgotten, texts))) != texts:
                raw = log.raw(entry.position)
                messages[entry.position] = log.format.rewrite(raw, Edit(results=kept))
        log.follow(messages)

    def forgotten(self, conversation: str) -> set[int]:
        return self.memory.forgotten_in(conversation, map(plain, self.log.messages))

    def index(self, conversation: str) -> None:
        self.memory.index(conversation, plain(self.log.messages), private=self.is_alone)

    def relevant(self, text: str, conversation: str) -> list[NoteLine]:
        if self.is_alone:
            return []
        text = text[:QUERY_CHARACTERS]
        found = self.memory.relevant(text, exclude=conversation or None, limit=MAX_MEMORIES)
        return [NoteLine(entry.quote(text, self.log.mask), memory_id=entry.id) for entry in found]


def unquoted(layout: Layout, sent: Layout, log: Log, forgotten: set[int]) -> Layout:
    """Without the lines that quote forgotten messages, unless they were `sent` already."""

    @cache
    def only_there() -> set[str]:
        found = {term for position in forgotten for term in terms(log.entries[position].text)}
        others = (entry.text for entry in log.entries if entry.position not in forgotten)
        return found.difference(term for text in others for term in terms(text))

    def is_clean(insert: Insert, line: NoteLine) -> bool:
        draws_on_many = insert.kind == "state" or (line.position is None and not line.memory_id)
        has_its_words = draws_on_many and not only_there().isdisjoint(terms(line.text))
        return line.position not in forgotten and not has_its_words

    def cleaned(insert: Insert) -> Insert:
        return replace(insert, lines=tuple(line for line in insert.lines if is_clean(insert, line)))

    if not forgotten:
        return layout
    inserts = (each if each in sent.inserts else cleaned(each) for each in layout.inserts)
    return replace(layout, inserts=tuple(it for it in inserts if it.lines or it.kind == "notes"))


def requoted(layout: Layout, log: Log, remembering: Remembering | None) -> Layout:
    """With each memory as it is now. One that was forgotten, or is another's, is left out."""
    memory = remembering.memory if remembering and not remembering.is_alone else None

    def current(insert: Insert, line: NoteLine) -> NoteLine | None:
        if not line.memory_id:
            return line
        if not memory or not (entry := memory.get(line.memory_id)):
            return None
        request = log.step_at(insert.before).entries[-1].message.text[:QUERY_CHARACTERS]
        return line if line.text else line._replace(text=entry.quote(request, log.mask))

    inserts, is_intact = [], True
    for insert in layout.inserts:
        if any(line.memory_id for line in insert.lines[:1]):
            lines = tuple(filter(None, (current(insert, line) for line in insert.lines)))
            is_intact &= len(lines) == len(insert.lines)
            inserts += [replace(insert, lines=lines)] if lines else []
        else:
            inserts.append(insert)
    if not is_intact:  # The view no longer extends the last one.
        layout = replace(layout, revision=layout.revision + 1, thinking_from=log.newest_reply())
    return replace(layout, inserts=tuple(inserts))
