"""The six things that hold of every view, whatever the history, format, budget and policy.

Each reads the messages as a provider would, apart from the code that chose them.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from midfold.context.core.layout import Layout
from midfold.context.core.log import Log, plain
from midfold.context.core.parsing import parse_json
from midfold.context.core.view import View
from midfold.formats.message import Call, Message
from midfold.text.lines import ELLIPSIS


def fits(view: View) -> bool:
    return view.tokens <= view.budget


def valid(log: Log, view: View) -> bool:
    """Each call has its result, and each result its call."""
    sent = Log(log.format, log.count)
    sent.follow(view.messages)
    return not any(step.waiting or step.has_strays for step in sent.steps)


def anchored(log: Log, view: View) -> bool:
    """The head, the newest request and the newest message are there."""
    entries = [*(step.entries[0] for step in log.head()), log.newest_request(), *log.entries[-1:]]
    return {entry.position for entry in entries if entry} <= set(view.sources)


def lossless(history: Sequence[Any], read: Callable[[str], str]) -> bool:
    """Each message can be read back by its ref, exactly as it was given."""
    return all(json.loads(read(f"m{n}.json")) == plain(raw) for n, raw in enumerate(history))


def stable(earlier: View, later: View) -> bool:
    """The later view extends the earlier one. Only a fold may break this."""
    return later.messages[: len(earlier.messages)] == earlier.messages


def faithful(log: Log, layout: Layout, view: View) -> bool:
    """Calls keep their names and keys, cuts are marked, and the user is quoted word for word."""
    shown = zip(view.sources, view.messages, strict=True)
    pairs = ((log.entries[n].message, log.format.read(raw)) for n, raw in shown if n is not None)
    lines = (line for insert in layout.inserts for line in insert.lines if line.position)
    quotes = ((log.entries[line.position or 0], line.text) for line in lines)
    return all(_is_true_to(*pair) for pair in pairs) and all(
        _is_cut_from(entry.text, text.removeprefix(f"{entry.ref} user:"))
        for entry, text in quotes
        if entry.is_request and not entry.answers
    )


def _is_true_to(original: Message, shown: Message) -> bool:
    """A server's call comes and goes with its other end, which may be in a folded step."""
    in_both = {call.id for call in original.calls} & {call.id for call in shown.calls}
    before, after = (
        [_signature(call) for call in message.calls if call.id in in_both or not call.is_server]
        for message in (original, shown)
    )
    is_whole = original.text in shown.text or parse_json(original.text) is not None
    return before == after and (is_whole or ELLIPSIS in shown.text)


def _signature(call: Call) -> tuple[str, ...]:
    arguments = parse_json(call.arguments)
    return (call.name, *(arguments if isinstance(arguments, Mapping) else ()))


def _is_cut_from(text: str, quote: str) -> bool:
    """A lone surrogate is quoted by its escape, and white space may differ."""
    words = "".join(text.encode(errors="backslashreplace").decode().split())
    return all("".join(part.split()) in words for part in quote.split(ELLIPSIS))
