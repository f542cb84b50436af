"""`Memory`: what was learned in one thread is there in the next."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, Self

from midfold.context.names import DEFAULT_SCOPE, check_name, is_name
from midfold.errors import MidfoldError
from midfold.memory import forgetting, notes
from midfold.memory.entry import FORGOTTEN, QUOTATION, Entry, Hit, Kind, checked
from midfold.memory.indexing import Indexer
from midfold.memory.logs import Logs
from midfold.memory.repository import MemoryRepository, scopes, signature_term
from midfold.memory.search import Searcher
from midfold.store import Location, open_database
from midfold.store.database import Database

CACHED_SCOPES = 128
MAX_QUERY_CHARACTERS = 20_000


class Memory:
    """Past conversations, notes and findings, kept word for word. Nothing crosses a scope.

    `store` is a file path or a database URL; left out, it is in memory. `embeddings=True` adds
    search by meaning, and needs the `embeddings` extra. Safe to share between threads.
    """

    def __init__(
        self,
        store: Location | Database = None,
        scope: str | None = None,
        *,
        embeddings: bool = False,
    ) -> None:
        self.is_scope_named = scope is not None
        self.scope = scope = DEFAULT_SCOPE if scope is None else scope
        check_name(scope, "scope")
        self._database = open_database(store)
        self._owns_database = self._database is not store
        self._repository = MemoryRepository(self._database, scope)
        self._indexer = Indexer(self._repository)
        self._searcher = Searcher(self._repository, embeddings)
        self._logs = Logs(self._database)
        self._embeddings = embeddings

    def in_scope(self, scope: str) -> "Memory":
        """The same store, seen from another scope. Cheap enough to call for each request."""
        check_name(scope, "scope")
        return self._in_scope(scope)

    def attach_log(self, database: Database) -> Sequence[str]:
        """Have `forget` reach the sessions' log in this store too. Returns this memory's ids."""
        self._logs.attach(database)
        return self._logs.ids_in(database)

    def index(self, conversation: str, messages: Iterable[Any], private: bool = False) -> None:
        """Store a conversation's history, or its newest part, in any format. Safe to repeat.

        A `private` one is found by `search`, but never recollected into another conversation.
        """
        check_name(conversation, "conversation")
        if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
            raise MidfoldError("`index` takes a list of messages: the conversation's history.")
        self._indexer.update(conversation, list(messages), private)

    def holds(self, conversation: str, messages: Sequence[Any]) -> bool:
        """Whether this scope has most of this history, and its last request, under that name."""
        return self._indexer.holds(conversation, messages)

    def forgotten_in(self, conversation: str, messages: Iterable[Any]) -> set[int]:
        """The positions of the messages that were forgotten, and are only being sent again."""
        return self._indexer.forgotten_in(conversation, messages)

    def search(self, query: str, limit: int = 10, *, exclude: str | None = None) -> list[Hit]:
        """The best matches first. `exclude` leaves out one conversation, but for its notes."""
        return self._searcher.search(_bounded(query, limit), limit, exclude)

    def recollect(self, text: str, exclude: str | None = None, limit: int = 3) -> list[str]:
        """Dated, quoted lines for a model's window: only what is relevant to `text`, often none.

        Tool calls and their output never come back this way, so they cannot instruct a later model.
        """
        return [entry.quote(_bounded(text, limit)) for entry in self.relevant(text, exclude, limit)]

    def relevant(self, text: str, exclude: str | None = None, limit: int = 3) -> list[Entry]:
        """The entries that `recollect` quotes."""
        return self._searcher.relevant(_bounded(text, limit), limit, exclude)

    def without_forgotten(self, text: str) -> str:
        """Text from a caller's history, less its quotations of entries that no longer exist."""
        return QUOTATION.sub(lambda line: line[0] if self.get(line["id"]) else FORGOTTEN, text)

    def remember(
        self,
        text: str,
        *,
        supersedes: str | None = None,
        conversation: str | None = None,
        source: str = "user",
    ) -> str:
        """Keep a note and return its id. The note that it `supersedes` stays, as history."""
        note = Entry(
            kind="note", text=text, source=source, scope=self.scope, conversation=conversation
        )
        return notes.save(self._repository, checked(note), supersedes)

    def record_finding(
        self,
        text: str,
        *,
        conversation: str | None = None,
        question: str = "",
        span_ids: Iterable[str] = (),
        signatures: Iterable[str] = (),
    ) -> str:
        """Keep a checked answer with its evidence, and return its id."""
        finding = Entry(
            kind="finding",
            text=text,
            source="agent",
            scope=self.scope,
            conversation=conversation,
            question=question,
            span_ids=tuple(dict.fromkeys(span_ids)),
            signatures=tuple(dict.fromkeys(filter(None, signatures))),
        )
        return notes.save(self._repository, checked(finding))

    def seen(self, signatures: Iterable[str], exclude: str | None = None) -> dict[str, Entry]:
        """For each error signature that is known, the first finding that had it."""
        kept = self._repository.ranges().get("notes", range(0))
        known = {}
        for signature in set(signatures):
            keys = self._repository.index.with_terms([signature_term(signature)], kept, 1_000)
            findings = [
                finding
                for finding in self._repository.at(keys).values()
                if not finding.superseded_by
                and (exclude is None or finding.conversation != exclude)
            ]
            if findings:
                known[signature] = min(findings, key=lambda finding: finding.date)
        return known

    def get(self, id: str) -> Entry | None:
        return self._repository.get(id) if is_name(id) else None

    def entries(
        self, kind: Kind | None = None, conversation: str | None = None, limit: int | None = None
    ) -> list[Entry]:
        """What is stored, superseded notes too, the newest first."""
        if conversation is not None and not is_name(conversation):
            return []
        given = {"kind": kind, "conversation": conversation}
        filters = {column: value for column, value in given.items() if value is not None}
        where = " AND ".join(f"{column} = ?" for column in filters) or "TRUE"
        most = 2**62 if limit is None else max(0, limit)
        found = self._repository.select(
            f"{where} ORDER BY date DESC, key DESC LIMIT ?", [*filters.values(), most]
        )
        return list(found.values())

    def forget(self, id: str | None = None, *, conversation: str | None = None) -> int:
        """Erase an entry with its twins, or all that came from a conversation, everywhere.

        A conversation's name also serves as `id`. Returns how many entries went.
        """
        name = id if conversation is None else conversation
        if not isinstance(name, str) or (id is not None and conversation is not None):
            raise MidfoldError("`forget` takes an entry's id, or a conversation's name.")
        if not is_name(name):
            return 0
        if conversation is None and (entry := self.get(name)):
            return forgetting.forget_entry(self._repository, self._logs, entry)
        return forgetting.forget_conversation(self._repository, self._logs, name)

    def forget_spans(self, span_ids: Iterable[str]) -> int:
        """Erase the tool messages, replies and findings that cite these spans or traces.

        Spans belong to no scope, so this alone reaches every scope of the store.
        """
        repositories = [MemoryRepository(self._database, name) for name in scopes(self._database)]
        if count := forgetting.forget_spans(repositories, span_ids):
            self._database.purge()
        return count

    def export(self) -> Iterator[Entry]:
        """Every entry of this scope, streamed."""
        return iter(self._repository)

    def restore(self, entries: Iterable[Entry]) -> int:
        """Add exported entries to this scope, with their dates. Returns how many were new."""
        return notes.restore(self._repository, (checked(entry) for entry in entries))

    def close(self) -> None:
        if self._owns_database:
            self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _in_scope(self) -> Callable[[str], "Memory"]:
        return lru_cache(CACHED_SCOPES)(self._open_scope)

    def _open_scope(self, scope: str) -> "Memory":
        other = Memory(self._database, scope, embeddings=self._embeddings)
        other._logs, other._in_scope = self._logs, self._in_scope
        return other


def _bounded(query: str, limit: int) -> str:
    if not isinstance(query, str):
        raise MidfoldError(f"A query is a string, not {type(query).__name__}.")
    if not isinstance(limit, int) or limit < 0:
        raise MidfoldError(f"`limit` is a whole number from 0, not {limit!r}.")
    half = MAX_QUERY_CHARACTERS // 2
    return query if len(query) <= MAX_QUERY_CHARACTERS else f"{query[:half]} {query[-half:]}"
