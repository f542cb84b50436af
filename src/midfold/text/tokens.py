"""Counts tokens without a vocabulary, erring on the high side.

Text is cut where byte-pair tokenizers cut it, and each piece is priced by how unlike a common
word it is. That keeps ids, base64 and JSON safe, where characters ÷ 4 is out by half or more.
The prices are checked against o200k_base by `benchmarks/counter.py`.
"""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

Count = Callable[[str], int]

MARGIN = 1.04
MAX_WORD_LENGTH = 15  # a longer run of letters is priced as if they were random

_PIECES = re.compile(
    r"[ -/:-@\[-`{-~\t]?(?:[A-Z]{0,32}[a-z]{1,32}|[A-Z]{1,32})"
    r"|[0-9]{1,3}| ?[!-/:-@\[-`{-~]{1,32}\n{0,4}|[ \t]{0,32}[\r\n]{1,8}|[ \t]{1,32}(?!\S)|.",
    re.DOTALL,
)
_JSON_MARKS = re.compile(r"""(\\?)"[:,](?:\{?\1")?""")  # between a key and a value: one token
# The letters that commonly follow each letter inside an English word.
_FOLLOWERS = {
    "a": "bcdfgiklmnprstuvwxy", "b": "aeijlorsuy", "c": "acehiklortuy", "d": "adegilorsuy",
    "e": "abcdefgilmnpqrstvwxy", "f": "aefilortuy", "g": "aeghilnorsu", "h": "aeiortuy",
    "i": "abcdefgklmnoprstvxz", "j": "aeosu", "k": "aeins", "l": "adefilopstuy",
    "m": "abeimopsuy", "n": "acdefgiklmnopstuvy", "o": "abcdfgiklmnoprstuvwxy", "p": "aehiloprstuy",
    "q": "u", "r": "acdegikmnorstuvy", "s": "acehiklopstuwy", "t": "acehiloprstuwy",
    "u": "abcdegilmnprst", "v": "aeio", "w": "aehinors", "x": "aceipt", "y": "eimops", "z": "aei",
}  # fmt: skip
# (the last code point of a range, tokens for each character in it)
_SCRIPTS = (
    (0x7F, 1.0),
    (0x24F, 1.0),  # accented Latin, which also splits its word
    (0x36F, 2.0),
    (0x6FF, 0.55),  # Greek, Cyrillic, Hebrew, Arabic
    (0x8FF, 2.0),
    (0xE7F, 0.7),  # Indic scripts, Thai
    (0x1DFF, 2.6),
    (0x206F, 1.0),  # more accented Latin, punctuation
    (0x2FFF, 2.0),  # symbols, box drawing
    (0x30FF, 1.0),  # kana
    (0x4DFF, 3.0),
    (0xD7FF, 1.2),  # Han, Hangul
    (0xFFFF, 2.0),
    (0x1FAFF, 3.0),  # emoji
    (0x10FFFF, 4.0),
)


def estimate(text: str) -> int:
    return math.ceil(MARGIN * sum(map(_price, _PIECES.findall(text))))


def cached(count: Callable[[str], float]) -> Count:
    """Remembers many short texts and a few long ones, such as tool schemas."""
    short, long = (lru_cache(most)(lambda text: math.ceil(count(text))) for most in (2_048, 128))
    return lambda text: (short if len(text) < 2_000 else long)(text)


@lru_cache(maxsize=50_000)
def _price(piece: str) -> float:
    if len(piece) == 1:
        return next(price for last, price in _SCRIPTS if ord(piece) <= last)
    if piece[-1].isalpha():
        return _word_price(piece)
    if piece.isdigit():
        return 1
    if piece.isspace():
        return 1 + 0.3 * sum(a != b for a, b in pairwise(piece)) + 0.06 * piece.count("\t")
    marks = piece.strip()
    if _JSON_MARKS.fullmatch(marks):
        return 1.1
    changes = sum(a != b for a, b in pairwise(marks))
    unusual = sum(mark not in "\"':,{}[]()" for mark in marks) if changes else 0
    return 1 + 0.3 * max(0, changes - 1) + 0.25 * unusual + 0.07 * max(0, len(marks) - 3)


def _word_price(piece: str) -> float:
    lead, word = ("", piece) if piece[0].isalpha() else (piece[0], piece[1:])
    odd_pairs = sum(b not in _FOLLOWERS[a] for a, b in pairwise(word.lower()))
    capitals = sum(map(str.isupper, word))
    price = 1 + 0.75 * odd_pairs + 0.3 * max(0, capitals - 1)
    price += (0.1 if lead == " " else 0.16) * max(0, len(word) - 5)
    if len(word) > MAX_WORD_LENGTH:
        price = max(price, 0.55 * len(word))
    if lead in ("", " "):
        return price + (0.2 if capitals or not lead else 0)
    return price + (0.3 if lead in "_." and not capitals else 1)
