"""`Memory`: what was learned in one thread is there in the next."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from midfold.errors import MidfoldError
from midfold.memory import keeping
from midfold.memory.entry import Entry, Hit, Kind, check_name, checked, is_name
from midfold.memory.finder import Finder
from midfold.memory.shelves import Shelves, signature_term
from midfold.memory.transcript import Transcripts
from midfold.store import Location, open_database
from midfold.store.database import Database
from midfold.store.log import LogStore

DEFAULT_SCOPE = "default"
LONGEST_QUERY = 20_000


class Memory:
    """Past conversations, notes and findings, kept word for word. Nothing crosses a scope.

    `store` is a file path or a database URL; left out, it is in memory. `embeddings=True` adds
    search by meaning, and needs the `embeddings` extra. Safe to share between threads.
    """

    def __init__(
        self,
        store: Location | Database = None,
        scope: str = DEFAULT_SCOPE,
        *,
        embeddings: bool = False,
    ) -> None:
        check_name(scope, "scope")
        self.scope = scope
        self._database = open_database(store)
        self._owns_database = self._database is not store
        self._shelves = Shelves(self._database, scope)
        self._transcripts = Transcripts(self._shelves)
        self._finder = Finder(self._shelves, embeddings)

    def index(self, conversation: str, messages: Iterable[Any]) -> None:
        """Store a conversation's whole history, in any format. Call it as often as you like."""
        check_name(conversation, "conversation")
        if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
            raise MidfoldError("`index` takes a list of messages: the conversation's history.")
        self._transcripts.update(conversation, list(messages))

    def search(self, query: str, limit: int = 10, *, exclude: str | None = None) -> list[Hit]:
        """The best matches first. `exclude` leaves out one conversation, but for its notes."""
        return self._finder.search(_bounded(query, limit), limit, exclude)

    def recollect(self, text: str, exclude: str | None = None, limit: int = 3) -> list[str]:
        """Dated, quoted lines for a model's window: only what bears on `text`, and often none.

        Tool calls and their output never come back this way, so they cannot instruct a later model.
        """
        text = _bounded(text, limit)
        return [entry.quote(text) for entry in self._finder.bearing_on(text, limit, exclude)]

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
        return keeping.keep(self._shelves, checked(note), supersedes)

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
        return keeping.keep(self._shelves, checked(finding))

    def seen(self, signatures: Iterable[str], exclude: str | None = None) -> dict[str, Entry]:
        """For each error signature that is known, the first finding that had it."""
        kept = self._shelves.ranges().get("kept", range(0))
        known = {}
        for signature in set(signatures):
            keys = self._shelves.index.with_terms([signature_term(signature)], kept, 1_000)
            findings = [
                finding
                for finding in self._shelves.at(keys).values()
                if not finding.superseded_by
                and (exclude is None or finding.conversation != exclude)
            ]
            if findings:
                known[signature] = min(findings, key=lambda finding: finding.date)
        return known

    def get(self, id: str) -> Entry | None:
        return self._shelves.get(id) if is_name(id) else None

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
        found = self._shelves.select(
            f"{where} ORDER BY date DESC, key DESC LIMIT ?", [*filters.values(), most]
        )
        return list(found.values())

    def forget(self, id: str | None = None, *, conversation: str | None = None) -> int:
        """Erase an entry, or all that came from a conversation, from the indexes and the file.

        A conversation's name also serves as `id`. Returns how many entries went.
        """
        name = id if conversation is None else conversation
        if not isinstance(name, str) or (id is not None and conversation is not None):
            raise MidfoldError("`forget` takes an entry's id, or a conversation's name.")
        if not is_name(name):
            return 0
        log = LogStore(self._database)  # Sessions may keep theirs in the same store.
        if conversation is None and (entry := self.get(name)):
            count = keeping.erase_entry(self._shelves, entry)
        else:
            if self.entries(conversation=name, limit=1):
                log.forget(name)
            count = keeping.erase_conversation(self._shelves, name)
        log.forget_quoted_memories()
        self._database.purge()  # Even for nothing: an earlier purge may have been interrupted.
        return count

    def export(self) -> Iterator[Entry]:
        """Every entry of this scope, streamed."""
        for keys in self._shelves.ranges().values():
            for page in self._shelves.pages(keys):
                yield from page.values()

    def restore(self, entries: Iterable[Entry]) -> int:
        """Add exported entries to this scope, with their dates. Returns how many were new."""
        return keeping.restore(self._shelves, (checked(entry) for entry in entries))

    def close(self) -> None:
        if self._owns_database:
            self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _bounded(query: str, limit: int) -> str:
    if not isinstance(query, str):
        raise MidfoldError(f"A query is a string, not {type(query).__name__}.")
    if not isinstance(limit, int) or limit < 0:
        raise MidfoldError(f"`limit` is a whole number from 0, not {limit!r}.")
    half = LONGEST_QUERY // 2
    return query if len(query) <= LONGEST_QUERY else f"{query[:half]} {query[-half:]}"
