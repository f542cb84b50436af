"""Fits lines to a number of tokens, and text to one short line."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence

from midfold.text.tokens import Count, estimate

ELLIPSIS = "…"
HEAD_SHARE = 2 / 3  # of a page, if it has rows as well


def clip(text: str, limit: int) -> str:
    """At most `limit` characters, the last of which marks a cut."""
    return text if len(text) <= limit else text[: limit - 1] + ELLIPSIS


def clip_middle(text: str, limit: int) -> str:
    """As `clip`, but both ends stay: a wrapped error has its cause at the end."""
    if len(text) <= limit:
        return text
    end = (limit - 1) // 2
    return text[: limit - 1 - end] + ELLIPSIS + text[len(text) - end :]


def one_line(text: str, limit: int) -> str:
    """Clipped, encodable and without line breaks, so that it cannot pose as another line."""
    words = text.split(maxsplit=limit)[:limit]  # The rest of a huge text need not be read.
    return clip(" ".join(words)[: limit + 1].encode(errors="backslashreplace").decode(), limit)


def cost(lines: Iterable[str], count: Count = estimate) -> int:
    """The tokens of the lines and their line breaks."""
    return sum(count(line) + 1 for line in lines)


def take(lines: Iterable[str], room: int, count: Count = estimate) -> list[str]:
    """The first lines that fit whole. At most one more is read, so `lines` may be lazy."""
    taken = []
    for line in lines:
        room -= cost([line], count)
        if room < 0:
            break
        taken.append(line)
    return taken


def most_that_fit(size: Callable[[int], int], most: int, room: int) -> int:
    """The largest n up to `most` whose `size(n)` is within `room`, or 0. Sizes grow with n."""
    return most if size(most) <= room else bisect_right(range(1, most), room, key=size)


def cut(line: str, room: int, count: Count = estimate) -> str:
    """As much of a line's start as fits. Empty if not even the mark of the cut does."""
    length = most_that_fit(lambda n: cost([clip(line, n)], count), len(line), room)
    return clip(line, length) if length else ""


def squeeze(lines: Sequence[str], room: int, count: Count = estimate) -> list[str]:
    """Every line, with the longest cut short if they do not fit together."""
    if cost(lines, count) <= room:
        return list(lines)
    fitted = list(lines)
    for done, at in enumerate(sorted(range(len(lines)), key=lambda at: count(lines[at]))):
        fitted[at] = cut(lines[at], room // (len(lines) - done), count)
        room -= cost([fitted[at]], count)
    return fitted


def fit_lines(
    head: Sequence[str],
    rows: Iterable[str],
    total: int,
    max_tokens: int,
    footer: Callable[[int], str] = "[{:,} more not shown]".format,
) -> str:
    """The head, as many of the `total` rows as fit, and a footer if any were left out.

    `footer` is given how many those are. The first row is always shown, cut if need be, so that
    whoever pages through the rows gets to the end.
    """
    if not total:
        return "\n".join(squeeze(head, max_tokens))
    room = max_tokens - max(cost([footer(left)]) for left in (1, total))
    lines = squeeze(head, int(HEAD_SHARE * room))
    room -= cost(lines)
    rows = iter(rows)
    shown = [cut(next(rows, ""), room)]
    shown += take(rows, room - cost(shown))
    left = total - len(shown)
    return "\n".join([*lines, *shown, *([footer(left)] if left > 0 else [])])
