"""Recognises the errors with which providers refuse a view.

Servers word these in countless ways, but each names what there is too much of, near a word for
excess. Patterns are matched in lower case, with names such as `n_ctx` split into words.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Unit = Literal["tokens", "images", "bytes", "file bytes"]

MAX_TEXT = 20_000  # characters of an error that are read
MANY_IMAGES = 20  # Anthropic takes only smaller images in a request that has more

_EXCESS = (
    r"exceed|too (?:long|large|big|many|much)|overflow|\bover the\b|beyond|surpass|\d ?> ?\d"
    r"|(?:more|greater|longer|larger|bigger) than|(?:not|cannot|n't) fit|at most|reduce|is full"
    r"|must (?:be|have|not) (?:<|less|fewer|at most|no more)|should be \[|out of (?:room|range)"
    r"|(?:max(?:imum)?|limit) of \d|limit (?:was )?reached|reached (?:the|its) |up to \d"
)
_FILES = r"\b(?:images?|media|(?:pdf|document) pages|documents|pdf|file|audio|video)\b"
_BYTES = r"\d ?(?:[km]i?b|bytes)\b"
_SUBJECTS: dict[Unit, str] = {
    "images": r"\d (?:images?|(?:pdf |document )?pages|documents)\b|many.image"
    r"|(?:many|much|number of) (?:images|media|(?:pdf |document )?pages|documents)|image count",
    "tokens": r"context.?(?:length|window|size|limit|overflow)|\bcontext (?:is|was|too)\b|\bn ctx"
    r"|\btokens\b|\btoken (?:count|limit|length|budget)|(?:sequence|model) len|text bytes"
    r"|\b(?:prompt|input|messages?|conversation)\W+(?:\w+ ){0,2}(?:too|length|exceed|longer)"
    r"|(?:messages|input)\[\d+\]\.(?:content|output)\b"
    r"|length of (?:the |your )?(?:messages?|prompt|input)",
    "file bytes": rf"{_FILES}[^\n]{{0,60}}(?:{_BYTES}|size|too (?:large|big))",
    "bytes": r"(?:request|payload|body|entity|content) (?:\w+ ){0,4}(?:size|too (?:large|big))"
    rf"|(?:request|payload|body)[^\n]{{0,60}}{_BYTES}",
}
_STATES_WINDOW = r"max(?:imum)? (?:context|prompt|input) (?:length|window|size) (?:is|of) \d"
# A smaller view does not help with these.
_RATE = (
    r"(?:rate|usage).?limit|per (?:min|hour|day|month)|\bt[pd][md]\b"
    r"|quota|throttl|credit|billing|wait"
)
_OF_THE_REPLY = r"(?<!max )(?:output|completion) tokens|max (?:output )?tokens(?!\W+or\b)"
_OF_THE_PROMPT = r"context|prompt|input|messages|in request"

_LIMITS = (
    r"> (\d+)",
    r"n ctx\W+(\d+)",
    r"\[1, (\d+)\]",
    r"(?:maximum|max|limit|allowed|at most|up to|<=|context (?:length|window|size))"
    r"[a-z ':(]{0,32}?(\d+)",
    r"exceeds (\d+)",
)
_SIZES = (
    r"(?:prompt|request|input) (?:has|contains) (?:at least )?(\d+)",
    r"(\d+) in (?:the messages|your prompt)",
    r"(\d+) of text input",
    r"(?:resulted in|too long:|context limit:|n prompt tokens\W+|token count (?:of )?\(?) ?(\d+)",
    r"requested:? (?:about )?(\d+)\b(?! output)",
    r"(\d+)(?: tokens)? > \d",
)
_RESERVED = (
    r"context limit: \d+ \+ (\d+)",
    r"is too large: (\d+)",
    r"(\d+) (?:output tokens|(?:in|for) the (?:completion|output))",
)


@dataclass(frozen=True)
class Overflow:
    """The provider's own figures, where it gave them. `limit` is less the room for the reply."""

    limit: int | None
    size: int | None
    unit: Unit = "tokens"


def parse_overflow(error: BaseException | str) -> Overflow | None:
    text = _text_of(error)
    figures = re.sub(r"(?:status|code)\W+[45]\d\d\b", ";", text)  # An HTTP status is no limit.
    limit, size = _first_number(_LIMITS, figures), _first_number(_SIZES, figures)
    if re.search(_RATE, text) and not re.search(_STATES_WINDOW, text):
        # A request that is over the whole of a rate limit will never pass, however long one waits.
        is_too_large = "too large" in text and limit and size and size > limit
        return Overflow(limit, size) if is_too_large else None
    match unit := _unit_of(text):
        case None:
            return None
        case "tokens" if re.search(_OF_THE_REPLY, text) and not re.search(_OF_THE_PROMPT, text):
            return None
        case "tokens":
            reserved = _first_number(_RESERVED, text) or 0
            return Overflow(limit and max(limit - reserved, 1), size)
        case "images":
            return Overflow(MANY_IMAGES if re.search("many.image req", text) else limit, None, unit)
    stated = re.search(r"(\d+(?:\.\d+)?) ?mi?b\b", text)
    return Overflow(int(float(stated[1]) * 1e6) if stated else limit, None, unit)


def _unit_of(text: str) -> Unit | None:
    if re.search(_STATES_WINDOW, text):
        return "tokens"
    near = [text[max(0, m.start() - 70) : m.end() + 70] for m in re.finditer(_EXCESS, text)]
    for unit, subject in _SUBJECTS.items():
        if any(re.search(subject, words) for words in near):
            return unit
    return "bytes" if re.search(r"(?:code|status|http)\W+413\b|\b413 status", text) else None


def refuses_thinking(error: BaseException | str) -> bool:
    """Whether a thinking block was refused because the messages before it have changed."""
    pattern = r"thinking.{0,200}(bound to|prefix.mismatch)|invalid .?signature.? in .?thinking"
    return bool(re.search(pattern, _text_of(error)))


def _text_of(error: BaseException | str) -> str:
    text = error if isinstance(error, str) else " ".join(_descriptions(error))
    text = re.sub(r"(?<=\d),(?=\d{3})", "", text[:MAX_TEXT])
    text = re.sub(r"""["']message["']:""", ";", text)  # A key of the error's body is no subject.
    return re.sub(r"_|(?<=[a-z])(?=[A-Z][a-z])", " ", text).lower()


def _descriptions(error: BaseException) -> Iterator[str]:
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in seen:
        seen.append(cause)
        yield f"{type(cause).__name__} {cause} {getattr(cause, 'body', '')}"
        cause = cause.__cause__


def _first_number(patterns: tuple[str, ...], text: str) -> int | None:
    return next((int(found[1]) for p in patterns if (found := re.search(p, text))), None)
