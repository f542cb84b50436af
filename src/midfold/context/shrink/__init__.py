"""Makes an oversized text fit, keeping its structure and the parts that stand out."""

from collections.abc import Callable

from midfold.context.core.parsing import parse_json
from midfold.context.shrink.structured import JsonShrinker, lossless_forms
from midfold.context.shrink.text import TextShrinker
from midfold.formats.content import as_json
from midfold.text.tokens import Count, estimate

# No tokenizer packs more than this into a token on average, so longer text need not be counted.
MAX_CHARACTERS_PER_TOKEN = 16


def shrink(text: str, max_tokens: int, count: Count = estimate, ref: str | None = None) -> str:
    """At most `max_tokens` of `text`. With a `ref`, a last line says how to read all of it."""
    fits = _fitting(max_tokens, count)
    if fits(text):
        return text
    pointer = f'\n[shrunk; recall ref="{ref}" reads all {len(text):,} characters]' if ref else ""
    if (value := parse_json(text)) is not None:
        for form in lossless_forms(value):
            if fits(form):
                return form
        sample = JsonShrinker(value)
        if found := _most_detailed(lambda d: sample.at(d) + pointer, max_tokens, fits):
            return found
    lines = TextShrinker(text)
    found = _most_detailed(lambda d: lines.at(d) + pointer, max_tokens, fits)
    return found or _most_detailed(lambda d: f"{text[: d - 1]}…{ref or ''}", max_tokens, fits)


def compact(text: str, count: Count) -> str:
    """The same data in the fewest tokens."""
    value = parse_json(text)
    return text if value is None else min(text, *lossless_forms(value), key=count)


def shrink_arguments(text: str, max_tokens: int, count: Count, ref: str) -> str:
    """An object keeps every key and gains none, even if it then stays too long.

    A model imitates its own calls: shown `edit({})` succeeding, it sends that next.
    """
    value, fits = parse_json(text), _fitting(max_tokens, count)
    if not isinstance(value, dict):
        return shrink(text, max_tokens, count, ref) or f"[shrunk; recall {ref}]"
    shrinkers = {key: JsonShrinker(child, ref) for key, child in value.items()}

    def at(detail: int) -> str:
        return as_json({key: each.sample(detail) for key, each in shrinkers.items()})

    return _most_detailed(at, max_tokens, fits) or min(text, at(1), key=len)


def longest_start(text: str, max_tokens: int, count: Count) -> str:
    fits = _fitting(max_tokens, count)
    return text if fits(text) else _most_detailed(lambda d: text[:d], max_tokens, fits)


def _fitting(max_tokens: int, count: Count) -> Callable[[str], bool]:
    longest = MAX_CHARACTERS_PER_TOKEN * max_tokens
    return lambda text: len(text) <= longest and count(text) <= max_tokens


def _most_detailed(at: Callable[[int], str], max_tokens: int, fits: Callable[[str], bool]) -> str:
    """Bisect over detail, which is roughly a length in characters. Empty if nothing fits."""
    best = at(1)
    if not fits(best):
        return ""
    low, high = 1, MAX_CHARACTERS_PER_TOKEN * max_tokens
    while high - low > 1 + low // 50:
        middle = min((low + high) // 2, max(4 * low, 2 * max_tokens))
        if fits(candidate := at(middle)):
            best, low = candidate, middle
        else:
            high = middle
    return best
