"""Long results in pages, and short ones with their lists cut to fit."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import islice

from midfold.text.lines import fit_lines, most_that_fit
from midfold.text.tokens import estimate

MIN_LINE_TOKENS = 20  # of a line that names a span: it bounds how many are worth reading

Advice = Callable[[int, int], str]  # what to add to a footer, given the rows in all and those shown


def page(
    head: Sequence[str],
    rows: Iterable[str],
    total: int,
    offset: int,
    max_tokens: int,
    advice: Advice | None = None,
) -> str:
    """The head, then as many rows as fit. `rows` begins at `offset`, of `total` in all."""
    if offset and offset >= total:
        head = [*head, f"[There are only {total:,} rows. Use a smaller offset.]"]

    def footer(left: int) -> str:
        return more(total, total - left) + (advice(total, total - offset - left) if advice else "")

    return fit_lines(head, rows, max(total - offset, 0), max_tokens, footer)


def more(total: int, offset: int) -> str:
    return f"[{total - offset:,} more not shown: repeat this call with offset={offset}]"


def page_of(head: Sequence[str], rows: Sequence[str], offset: int, max_tokens: int) -> str:
    return page(head, islice(rows, offset, None), len(rows), offset, max_tokens)


def with_longest_lists(
    write: Callable[[int], Iterable[str]], max_length: int, max_tokens: int
) -> list[str]:
    """What `write` gives for the longest lists that fit. At worst, lines go from the middle."""
    written = cache(lambda length: list(write(length)))
    length = most_that_fit(lambda n: estimate("\n".join(written(n))), max_length, max_tokens)
    lines = written(max(length, 1))
    while lines and estimate("\n".join(lines)) > max_tokens:
        lines.pop(len(lines) // 2)
    return lines
