"""What forgetting does to the analyst's saved conversations, which share memory's store."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from midfold.memory.conversation_tables import TURN_COLUMNS, migrate_conversations
from midfold.store.database import Database, Read, Transaction
from midfold.text.terms import terms

# Where a saved turn holds what was said. Its other strings are structure: kinds, ids and dates.
_TEXT_KEYS = {"question", "text", "error", "content", "task"}
_ARGUMENT_KEYS = {"args", "arguments"}
_OF_CONVERSATION = "WHERE scope = ? AND conversation = ?"


def has_saved_turns(database: Database) -> bool:
    """Whether the analyst has used this store. If so, its tables are brought up to date."""
    if found := database.read("SELECT 1 FROM midfold_format WHERE part = 'conversations'"):
        migrate_conversations(database)
    return bool(found)


def first_questions(read: Read, scope: str, name: str) -> dict[str, str]:
    """Of a conversation and of its subagents, by name."""
    names, questions = [name], {}
    for each in names:
        sql = "SELECT name FROM saved_conversations WHERE scope = ? AND parent = ?"
        names += [child for (child,) in read(sql, [scope, each])]
        sql = f"SELECT question FROM saved_turns {_OF_CONVERSATION} AND number = 1"
        questions[each] = next((json.loads(text) for (text,) in read(sql, [scope, each])), "")
    return questions


def delete(transaction: Transaction, scope: str, name: str) -> None:
    keys = [(scope, each) for each in first_questions(transaction.execute, scope, name)]
    transaction.execute_many(f"DELETE FROM saved_turns {_OF_CONVERSATION}", keys)
    transaction.execute_many("DELETE FROM saved_conversations WHERE scope = ? AND name = ?", keys)


def redaction(
    database: Database, scope: str, blank: Callable[[str], str]
) -> Callable[[Transaction], None]:
    """The write that puts `blank(text)` in each text's place. The slow search is done before it."""

    def edits(read: Read, name: str) -> list[list[str]]:
        return [
            [*map(json.dumps, new.values()), id]
            for id, turn in _turns(read, scope, name).items()
            if (new := _map_texts(turn, blank)) != turn
        ]

    saves = "SELECT conversation, id, updated FROM saved_turns WHERE scope = ?"
    searched = set(database.read(saves, [scope]))
    holders = {name for name in {row[0] for row in searched} if edits(database.read, name)}

    def work(transaction: Transaction) -> None:
        saved_since = {row[0] for row in set(transaction.execute(saves, [scope])) - searched}
        for name in holders | saved_since:
            if rows := edits(transaction.execute, name):
                columns = ", ".join(f"{column} = ?" for column in TURN_COLUMNS)
                transaction.execute_many(f"UPDATE saved_turns SET {columns} WHERE id = ?", rows)
                # A turn that is running has the old words in hand, and would save them again.
                stop = f"UPDATE saved_turns SET status = 'stopped' {_OF_CONVERSATION}"
                transaction.execute(f"{stop} AND status = 'unfinished'", [scope, name])

    return work


def conversations_quoting_spans(database: Database, ids: Iterable[str]) -> list[tuple[str, str]]:
    """The scope and name of each conversation that, or whose subagent, has one of these ids.

    The ids are read once and not kept: there may be millions.
    """
    migrate_conversations(database)
    holders: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
    roots = database.read("SELECT scope, name FROM saved_conversations WHERE parent IS NULL")
    for scope, root in roots:
        texts: list[str] = []
        for name in first_questions(database.read, scope, root):
            _map_texts(_turns(database.read, scope, name), texts.append)
        for term in terms("\n".join(texts)):
            holders[term].add((scope, root))
    return sorted({holder for id in ids for holder in holders.get(id.casefold(), ())})


def _turns(read: Read, scope: str, name: str) -> dict[str, dict[str, Any]]:
    """As plain JSON, by id."""
    sql = f"SELECT id, {', '.join(TURN_COLUMNS)} FROM saved_turns {_OF_CONVERSATION}"
    return {
        id: dict(zip(TURN_COLUMNS, map(json.loads, texts), strict=True))
        for id, *texts in read(sql, [scope, name])
    }


def _map_texts(value: Any, change: Callable[[str], object], key: str = "") -> Any:
    match value:
        case str() if key == "args":  # A JSON object as text, which must stay one.
            return value if change(value) == value else {}
        case str() if key in _TEXT_KEYS | _ARGUMENT_KEYS:
            return change(value)
        case list():
            return [_map_texts(each, change, key) for each in value]
        case dict():
            is_argument = key in _ARGUMENT_KEYS
            new = {
                name: _map_texts(each, change, "arguments" if is_argument else name)
                for name, each in value.items()
            }
            # A provider refuses thinking that differs from what it signed.
            return {**new, "signature": None} if "signature" in new and new != value else new
    return value
