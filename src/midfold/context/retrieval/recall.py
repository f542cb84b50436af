"""The recall tool: reads any message back by its ref, or searches them all, a page at a time."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from midfold.context.core.log import Log, LogEntry
from midfold.context.retrieval.excerpts import find
from midfold.context.retrieval.index import LogIndex
from midfold.context.shrink import longest_start
from midfold.text.lines import one_line
from midfold.text.tokens import Count, estimate

PAGE_SHARE = 0.3  # of the room beside the head: small enough never to be shrunk or folded at once
MIN_PAGE, MAX_PAGE = 100, 4_000
MAX_HITS = 12
MIN_OF_BEST = 0.35
_REF = re.compile(r"\[?m?(\d{1,9})(?:\s*[-–]\s*m?(\d{1,9}))?(\.json)?\]?", re.IGNORECASE)
_QUOTED_LINE = re.compile(r"(m\d{1,9}) \w")  # A small model copies a whole line for its ref.


class ToolDefinition(NamedTuple):
    name: str
    description: str
    parameters: dict[str, Any]


RECALL_TOOL = ToolDefinition(
    "recall",
    "Find a detail that is no longer in view: search this conversation, or read a ref.",
    {
        "type": "object",
        "properties": {
            "query": {"type": "string", "description": "Words, or part of an id"},
            "ref": {"type": "string", "description": "Such as m12 or m12-m15"},
            "offset": {"type": "integer", "description": "For the next page"},
        },
    },
)


def page_tokens(room: int) -> int:
    return min(MAX_PAGE, max(MIN_PAGE, int(PAGE_SHARE * room)))


def recall(
    index: LogIndex, query: str, ref: str, offset: object, tokens: int, memories: Sequence[str] = ()
) -> str:
    """A mistake in the arguments is answered with advice, since a model made it."""
    log = index.log
    if not ref and re.fullmatch(r"m\d+(-m\d+)?", query):
        query, ref = "", query
    if not query and not ref:
        return 'Give a query to search for, or a ref such as "m12" to read.'
    if quoted := _QUOTED_LINE.match(ref):
        ref = quoted[1]
    entries = _entries(log, ref) if ref else log.entries
    if query and not entries:
        ref, entries = "", log.entries
    if not entries and not memories:
        return f"There is no {one_line(ref, 40)!r}. Refs run from m0 to m{len(log.entries) - 1}."
    if query and (lines := [*_search(index, query, entries), *memories]):
        title, text, again = "Best matches", "\n".join(lines), "the same query"
    elif not ref:
        return f"Nothing in this conversation matches {one_line(query, 80)!r}."
    else:
        title, text, again = ref, _text(log, entries, ref), f'ref="{ref}"'
    return page(title, text, again, offset, tokens, log.count)


def _entries(log: Log, ref: str) -> Sequence[LogEntry]:
    if not (found := _REF.fullmatch(ref)):
        return []
    return log.entries[int(found[1]) : int(found[2] or found[1]) + 1]


def _search(index: LogIndex, query: str, entries: Sequence[LogEntry]) -> list[str]:
    if not entries:
        return []
    asking = index.log.newest_request()  # The model can see it, and it matches its own query best.
    skipped = asking.position if asking and len(asking.text) < 500 and len(entries) > 1 else -1
    first, last = entries[0].position, entries[-1].position
    found = find(index.updated(), query, lambda p: first <= p <= last, MAX_HITS, partial_words=True)
    found.sort(key=lambda excerpt: excerpt.entry.position == skipped)
    return [e.line.text for e in found if e.score >= MIN_OF_BEST * found[0].score]


def _text(log: Log, entries: Sequence[LogEntry], ref: str) -> str:
    if ref.endswith(".json"):
        text = "\n".join(json.dumps(log.raw(entry.position)) for entry in entries)
        return log.mask(text) if log.mask else text
    if len(entries) == 1:
        return _with_pointer(entries[0])
    return "\n".join(f"{entry.ref} {entry.speaker}: {_with_pointer(entry)}" for entry in entries)


def _with_pointer(entry: LogEntry) -> str:
    if entry.message.media_tokens or not entry.text:
        return f'{entry.text}\n[ref="{entry.ref}.json" has the whole message, as it was sent]'
    if len(entry.answers) + bool(entry.message.text) <= 1:
        return entry.text
    results = zip(entry.speakers, entry.message.results, strict=True)
    pieces = [f"[{speaker}]\n{result.text}" for speaker, result in results]
    own = replace(entry.message, results=()).full_text
    return "\n".join([*pieces, f"[{entry.role}]\n{own}"] if own else pieces)


def page(
    title: str, text: str, again: str, start: object, tokens: int, count: Count = estimate
) -> str:
    """`start` is the offset as a model gave it, and `again` the arguments to repeat for more."""
    offset = int(str(start)) if str(start).isdecimal() and len(str(start)) < 16 else 0
    if offset >= len(text) > 0:
        return f"Offset {offset} is past the end, which is at {len(text)}."

    def framed(body: str) -> str:
        end = offset + len(body)
        more = f"\n[Next page: {again}, offset={end}]" if end < len(text) else ""
        return f"[{title}, characters {offset} to {end} of {len(text)}. Quoted data]\n{body}{more}"

    rest = text[offset:]
    body = longest_start(rest, tokens - count(framed("")) - 2, count) or rest[:1]
    if len(body) < len(rest):  # End between words, so that no id is split over two pages.
        ends = (body.rfind(mark, len(body) * 3 // 4) + 1 for mark in ("\n", " ", ","))
        body = body[: next(filter(None, ends), len(body))]
    return framed(body)
