"""Erases entries, and their words wherever else they are kept. Each step is safe to repeat."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from midfold import home
from midfold.context.repository import LogRepository
from midfold.memory import saved_turns
from midfold.memory.entry import FORGOTTEN, QUOTATION, Entry, wording
from midfold.memory.indexing import Indexer, read_message
from midfold.memory.logs import Logs
from midfold.memory.repository import ANY_CONVERSATION, MemoryRepository
from midfold.memory.twins import Statement, find_twins
from midfold.store.database import Transaction


@dataclass(frozen=True)
class Forgotten:
    """What one `forget` takes."""

    entries: Sequence[Entry]
    statements: Sequence[Statement] = ()  # None when a conversation went: others may say the same.

    def covers(self, text: str) -> bool:
        """Whether the text quotes one of the entries, is one, or repeats what was forgotten."""
        return (
            any(line["id"] in self._ids for line in QUOTATION.finditer(text))
            or wording(text) in self._wordings
            or any(statement.is_repeated_in(text) for statement in self.statements)
        )

    def blanked(self, text: str) -> str:
        """Less the lines that quote the entries. If it still has their words, all of it goes."""
        text = QUOTATION.sub(lambda line: FORGOTTEN if line["id"] in self._ids else line[0], text)
        return FORGOTTEN if self.covers(text) else text

    @cached_property
    def _ids(self) -> set[str]:
        return {entry.id for entry in self.entries}

    @cached_property
    def _wordings(self) -> set[str]:
        return {wording(entry.text) for entry in self.entries if self.statements}


def forget_entry(repository: MemoryRepository, logs: Logs, entry: Entry) -> int:
    statements, entries = find_twins(repository, entry)
    # The same history may come back under another name. An "ok" there is another "ok".
    everywhere = [
        replace(each, conversation=ANY_CONVERSATION)
        for each in entries
        if each.kind == "message" and ((said := Statement(each)).is_distinctive or said.terms[1:])
    ]

    def work(transaction: Transaction) -> None:
        repository.keep_out(transaction, [*entries, *everywhere])
        repository.delete_each(transaction, entries)

    return _forget(repository, logs, Forgotten(entries, statements), work)


def forget_conversation(repository: MemoryRepository, logs: Logs, name: str) -> int:
    """A note stays if it was also made in another conversation, or outside any."""
    found = repository.select("(conversation = ? OR kind = 'note')", [name]).values()
    entries = [each for each in found if set(each.conversations) == {name}]

    def work(transaction: Transaction) -> None:
        for note in repository.select("kind = 'note'", [], transaction).values():
            others = tuple(each for each in note.conversations if each != name)
            if others and name in note.conversations:
                shared = replace(note, conversation=others[0], also_made_in=others[1:])
                repository.update(transaction, shared)
        repository.delete(transaction, "conversation = ?", [name])
        sql = "DELETE FROM memory_forgotten WHERE scope = ? AND conversation = ?"
        transaction.execute(sql, [repository.scope, name])

    return _forget(repository, logs, Forgotten(entries), work, name)


def forget_spans(repositories: Sequence[MemoryRepository], span_ids: Iterable[str]) -> int:
    """The ids are read once and not kept: there may be millions, of which memory holds few."""
    held = set().union(*(repository.cited_ids() for repository in repositories))
    pruned = held.intersection(map(str.casefold, span_ids))
    return sum(_forget_citing(repository, pruned) for repository in repositories if pruned)


def _forget_citing(repository: MemoryRepository, ids: set[str]) -> int:
    entries = [
        each
        for each in repository.scan(lambda terms: not ids.isdisjoint(terms.split()))
        if each.kind != "note" and each.source != "user"
    ]
    findings = repository.select("kind = 'finding'", []).values()
    entries += [e for e in findings if not ids.isdisjoint(map(str.casefold, e.span_ids))]

    def work(transaction: Transaction) -> int:
        repository.keep_out(transaction, entries)
        return repository.delete_each(transaction, entries)

    return repository.database.write(work) if entries else 0


def _forget(
    repository: MemoryRepository,
    logs: Logs,
    forgotten: Forgotten,
    delete: Callable[[Transaction], None],
    conversation: str | None = None,
) -> int:
    """The logs come first, so that after a failure the entry is still there to be named again."""
    own, scope = repository.database, repository.scope
    writes, questions = [delete], {} if conversation is None else {conversation: ""}
    if is_analysts := saved_turns.has_saved_turns(own):
        if conversation is not None:
            questions = saved_turns.first_questions(own.read, scope, conversation)
            writes.append(lambda transaction: saved_turns.delete(transaction, scope, conversation))
        if forgotten.entries:
            writes.append(saved_turns.redaction(own, scope, forgotten.blanked))

    def owns(name: str, history: list[Any]) -> bool:
        """A log from before scopes is also known by its first question: memory may not hold it."""
        first = questions.get(name)
        is_saved = bool(first) and any(message.get("content") == first for message in history)
        return is_saved or Indexer(repository).holds(name, history)

    def is_forgotten(raw: Any) -> bool:
        message = read_message(raw)  # Its thinking is not in memory, but may hold the words too.
        texts = {message.full_text, f"{message.full_text}\n{message.opaque}".rstrip("\n")}
        return any(map(forgotten.covers, texts))

    with logs.opened() as databases:
        for database in databases:
            log = LogRepository(database, scope, owns, logs.ids_in(database))
            for name in questions:
                log.erase(name)
            if forgotten.entries:
                log.redact(is_forgotten)
        own.write(lambda transaction: [write(transaction) for write in writes])
        if is_analysts:
            home.clear_prompt_cache()
        for database in databases:  # Even for nothing: an earlier purge may have been interrupted.
            database.purge()
    return len(forgotten.entries)
