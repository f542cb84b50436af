"""Takes an entry of memory, or a conversation, out of every place that holds its words."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from typing import Any

from midfold.analyst.conversations import Conversations, Turn, load_turn
from midfold.context.repository import LogRepository
from midfold.memory import Memory
from midfold.memory.entry import FORGOTTEN
from midfold.memory.forgetting import Forgotten
from midfold.models import prompt_cache
from midfold.store.database import Database
from midfold.text.terms import terms

# Where a saved turn holds what was said. Its other strings are structure: kinds, ids and dates.
_TEXT_KEYS = {"question", "text", "error", "content", "task"}
_ARGUMENT_KEYS = {"args", "arguments"}


def forget_entry(database: Database, memory: Memory, id: str) -> int:
    """Returns how many entries of memory went: its twins go too."""
    return _forget_in_turns(database, memory, memory.erase(id))


def forget_conversation(database: Database, memory: Memory, name: str) -> int:
    """Its subagents' go too. Returns how many entries of memory went."""
    questions = Conversations(database, memory.scope).delete(name)

    def is_its_log(conversation: str, history: list[Any]) -> bool:
        """A log from before scopes is known by its first question, since memory may not hold it."""
        return any(message.get("content") == questions[conversation] for message in history)

    for each in questions:
        LogRepository(database, memory.scope, is_its_log).erase(each)
    return _forget_in_turns(database, memory, memory.erase(conversation=name))


def conversations_quoting_spans(database: Database, ids: Iterable[str]) -> list[tuple[str, str]]:
    """The scope and name of each conversation that, or whose subagent, has one of these ids.

    The ids are read once and not kept: there may be millions.
    """
    holders: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
    for scope, name in Conversations(database).everywhere():
        saved = Conversations(database, scope)
        root = saved.get(name)
        while root.parent:
            root = saved.get(root.parent)
        for term in _terms_in(saved.turns(name)):
            holders[term].add((scope, root.name))
    return sorted({holder for id in ids for holder in holders.get(id.casefold(), ())})


def _terms_in(turns: Iterable[Turn]) -> set[str]:
    found: set[str] = set()
    for turn in turns:
        _map_texts(asdict(turn), lambda text: found.update(terms(text)))
    return found


def _forget_in_turns(database: Database, memory: Memory, forgotten: Forgotten) -> int:
    def blank_text(text: str) -> str:
        text = memory.without_forgotten(text)
        return FORGOTTEN if forgotten.covers(text) else text

    def blank(turn: Turn) -> Turn:
        return load_turn(_map_texts(asdict(turn), blank_text))

    saved = Conversations(database, memory.scope)
    names = [name for scope, name in saved.everywhere() if scope == memory.scope]
    changed = [name for name in names if forgotten.entries and saved.rewrite(name, blank)]
    for name in changed:
        saved.rewrite(name, _stop)
    prompt_cache.clear()
    if changed:
        database.purge()
    return len(forgotten.entries)


def _stop(turn: Turn) -> Turn:
    """A turn that is running has the old words in hand, and would save them again."""
    return replace(turn, status="stopped") if turn.status == "unfinished" else turn


def _map_texts(value: Any, change: Callable[[str], object], key: str = "") -> Any:
    match value:
        case str() if key == "args":  # A JSON object as text, which must stay one.
            return value if change(value) == value else {}
        case str() if key in _TEXT_KEYS | _ARGUMENT_KEYS:
            return change(value)
        case list() | tuple():
            return type(value)(_map_texts(each, change, key) for each in value)
        case dict():
            is_argument = key in _ARGUMENT_KEYS
            new = {
                name: _map_texts(each, change, "arguments" if is_argument else name)
                for name, each in value.items()
            }
            # A provider refuses thinking that differs from what it signed.
            return {**new, "signature": None} if "signature" in new and new != value else new
    return value
