"""A log line's pattern: its words, with <*> for each value.

A template miner such as Drain learns from the lines that it has seen, so one line gets different
templates in two captures, and a rare "not found" merges into a common "found". This is a function
of the line alone. `python -m benchmarks.log_patterns` measures it.
"""

import re
from functools import lru_cache

from midfold.masking import mask

VALUE = "<*>"
MAX_CHARACTERS = 400  # of the first line. What follows is a payload or a stack trace.
_MAX_REMEMBERED = 20_000

_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_HEX_ID = re.compile(rb"[0a-f][0a-f-]{14,}[0a-f]")
_SENTENCE_KEYS = ("msg", "message", "event", "err", "error", "reason", "level")
_NOT_A_SENTENCE = "=" + "".join(f"(?<!{key}=)" for key in _SENTENCE_KEYS)
_DAY = "Mon|Tue|Wed|Thu|Fri|Sat|Sun"
_MONTH = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
# While the rules run, 0 stands for a value.
_RULES = [
    (re.compile(pattern, re.ASCII), replacement)
    for pattern, replacement in (
        (r"\x1b\[[0;]*m", ""),  # colours
        (r"(\w\.)\[\S*\]", r"\g<1>0"),  # A shortened logger's name leaves brackets open.
        (r"://[^\s\"'\])]+", "://0"),
        (r"(?<![\w.+-])[\w.+-]+@[\w.-]+", "0"),
        (r"(?<![A-Za-z0])[A-Za-z]*0[A-Za-z0]*", "0"),
        (rf"\b(?:(?:{_DAY}),? )?(?:0[ /-])?(?:{_MONTH})[ /-]+0(?:[ :0]* [A-Z]{{3,4}}\b)?", "0"),
        (rf"{_NOT_A_SENTENCE}(?:\"[^\"]*\"|[^\s,;()\[\]{{}}]+)", "=0"),
        (r"(?<![\w=])(?:\"[^\s\"]*\"|'[^\s']*')", "0"),
        (r"( [a-z]+ )\[[\w.-]+\](?!\[)", r"\g<1>0"),  # as in: no stock of [tea]
        (r"(: ?)[\w.-]+(?= ?[,;)\]])", r"\g<1>0"),
        (r"([a-z] \w+: )[\w.-]+$", r"\g<1>0"),
    )
]
_VALUES = re.compile(r"-?0(?:[-+:.,/_ ]{0,2}0)*")
_BRACKET = re.compile(r"[(\[{]|<(?=0)|[)\]}]")
_LIST = re.compile(r"\[(?:[^\s\[\],]*, ?[^\s\]]*[,\]]|\]|[^\s\]]*[(\[{])")
_without_secrets: dict[str, str] = {}


def pattern_of(body: str) -> str:
    """A mask finds a secret by the words around it, which a pattern may lack. So it has none."""
    pattern = _pattern(body)
    if (safe := _without_secrets.get(pattern)) is None:
        if len(_without_secrets) >= _MAX_REMEMBERED:
            _without_secrets.clear()
        safe = _without_secrets[pattern] = _pattern(mask(body[: 10 * MAX_CHARACTERS]))
    return safe


def _pattern(body: str) -> str:
    """Most lines of one statement differ only in digits and ids, so the rules seldom run."""
    line = body.lstrip()[:MAX_CHARACTERS].partition("\n")[0].encode(errors="replace")
    return _words_of(_HEX_ID.sub(b"0", line.translate(_DIGITS_TO_ZERO)))


@lru_cache(maxsize=_MAX_REMEMBERED)
def _words_of(line: bytes) -> str:
    text = line.decode()
    for rule, replacement in _RULES:
        text = rule.sub(replacement, text)
    return " ".join(_VALUES.sub(VALUE, _without_payloads(text)).split())


def _without_payloads(text: str) -> str:
    """An object or a list is one value. Brackets around words, as in [Not found], are kept."""
    kept, start, depth, payload_depth = [], 0, 0, None
    for bracket in _BRACKET.finditer(text):
        at = bracket.start()
        if bracket[0] in ")]}":
            depth = max(depth - 1, 0)
            if payload_depth is not None and depth <= payload_depth:
                start, payload_depth = at + 1, None
            continue
        if payload_depth is None and (depth or _opens_payload(text, at)):
            # Within brackets, all that follows a payload goes with it.
            kept.append(text[start:at] + "0" + "]" * bool(depth))
            payload_depth = max(depth - 1, 0)
        depth += bracket[0] != "<"
    return "".join(kept) + (text[start:] if payload_depth is None else "")


def _opens_payload(text: str, at: int) -> bool:
    if text[at] == "[":
        return text[at - 1 : at] == "=" or bool(_LIST.match(text, at))
    return text[at] == "{" or (text[at] == "(" and text[at - 1 : at].isalnum())
