"""Fits lines to a number of tokens."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from midfold.context.tokens import estimate

FOOTER_TOKENS = 32

_ID_AFTER_NAME = re.compile(r'[^"]*"(?:[^"\\]|\\.)*(" span_id=[\w./:@+-]+)')


@dataclass(frozen=True)
class Section:
    title: str
    rows: Sequence[str]  # the first few, most important first
    total: int


def cost(lines: Iterable[str]) -> int:
    return sum(estimate(line) + 1 for line in lines)


def page(head: Sequence[str], rows: Iterable[str], total: int, offset: int, max_tokens: int) -> str:
    """The head, then as many rows as fit. `rows` begins at `offset`, of `total` in all."""
    lines = squeeze(head, (max_tokens - FOOTER_TOKENS) * 2 // 3 if total else max_tokens)
    if offset and offset >= total:
        return "\n".join([*lines, f"[There are only {total:,} rows. Use a smaller offset.]"])
    room = max_tokens - FOOTER_TOKENS - cost(lines)
    end = offset
    for row in rows:
        needed = cost([row])
        if needed > room and end > offset:
            break
        lines.append(cut(row, room))
        room -= needed
        end += 1
    if end < total:
        lines.append(f"[{total - end:,} more not shown: repeat this call with offset={end}]")
    return "\n".join(lines)


def page_of(head: Sequence[str], rows: Sequence[str], offset: int, max_tokens: int) -> str:
    return page(head, islice(rows, offset, None), len(rows), offset, max_tokens)


def sections(head: Sequence[str], parts: Sequence[Section], footer: str, max_tokens: int) -> str:
    """The parts take turns to add a row, so that each has its say."""
    lines = squeeze(head, max_tokens - cost([footer]))
    room = max_tokens - cost([*lines, footer])
    shown = [0] * len(parts)
    for turn in range(max((len(part.rows) for part in parts), default=0)):
        for at, part in enumerate(parts):
            if shown[at] == turn < len(part.rows):
                needed = cost([part.rows[turn]] if turn else [part.rows[0], _heading(part, 1)])
                if needed <= room:
                    room -= needed
                    shown[at] += 1
    for part, count in zip(parts, shown, strict=True):
        if count:
            lines += [_heading(part, count), *part.rows[:count]]
    if any(count < part.total for part, count in zip(parts, shown, strict=True)):
        lines.append(footer)
    return "\n".join(lines)


def _heading(part: Section, shown: int) -> str:
    return f"{part.title} ({shown} of {part.total:,}):" if shown < part.total else f"{part.title}:"


def squeeze(lines: Sequence[str], room: int) -> list[str]:
    """Every line, with the longest cut short if they do not fit together."""
    fitted = list(lines)
    for done, at in enumerate(sorted(range(len(lines)), key=lambda at: cost([lines[at]]))):
        fitted[at] = cut(lines[at], room // (len(lines) - done))
        room -= cost([fitted[at]])
    return fitted


def cut(line: str, room: int) -> str:
    """A span's long name gives way to its id, without which it could not be looked up."""
    named = _ID_AFTER_NAME.match(line)
    if named and cost([line[: named.end()] + "…"]) > room > cost([named[1]]) * 2:
        return cut(line[: named.start(1)], room - cost([named[1]])) + named[1]
    length = len(line)
    shortened = line
    while length and cost([shortened]) > room:
        shortest = named.end() if named and length > named.end() else 0
        length = max(length * 9 // 10, shortest)
        shortened = line[:length] + "…"
    return shortened
