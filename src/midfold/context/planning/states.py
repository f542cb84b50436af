"""The messages that change later turns, and which of them are still in force."""

import re
from collections.abc import Sequence

from midfold.context.core.log import Log, LogEntry
from midfold.formats.message import State

_NUMBER = re.compile(r"\d+")


def in_force(log: Log) -> list[LogEntry]:
    """The newest compaction, each setting's newest value, and the changes of tools."""
    newest: dict[object, LogEntry] = {}
    # A change that is made again and again may be the one that defines the tool.
    first: dict[object, LogEntry] = {}
    for entry in log.states:
        state = entry.message.state
        if not state or state.kind == "instruction":
            continue
        newest[state.kind if state.kind == "compaction" else state] = entry
        if state.kind == "tools":
            first.setdefault(state, entry)
        elif state == State("compaction", "tools"):
            newest, first = {key: each for key, each in newest.items() if key not in first}, {}
    return list(dict.fromkeys([*first.values(), *newest.values()]))


def instructions(log: Log, tokens: int) -> list[LogEntry]:
    """The system messages in mid-conversation: all of them, if they take no more than `tokens`.

    Otherwise the newest of each wording comes first, so that a clock which a program sends at
    every turn does not push out a rule that was given once.
    """
    written = [e for e in reversed(log.states) if e.role == "system" and e.message.text]
    if sum(log.step_at(entry.position).tokens for entry in written) <= tokens:
        return written
    texts = _newest_of_each(written, [entry.message.text for entry in written])
    wordings = _newest_of_each(texts, [_NUMBER.sub("0", entry.message.text) for entry in texts])
    kept = []
    for entry in dict.fromkeys([*wordings, *texts]):
        if (cost := log.step_at(entry.position).tokens) <= tokens:
            kept.append(entry)
            tokens -= cost
    return kept


def _newest_of_each(entries: Sequence[LogEntry], keys: Sequence[str]) -> list[LogEntry]:
    found: dict[str, LogEntry] = {}
    for key, entry in zip(keys, entries, strict=True):
        found.setdefault(key, entry)
    return list(found.values())
