"""Recognises the errors with which providers refuse a view."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# Matched in lower case, with thousands separators removed.
WORDINGS = (
    r"context_length_exceeded",  # OpenAI
    r"maximum context length",  # OpenAI, vLLM, Mistral, OpenRouter
    r"exceed the configured limit",  # OpenAI
    r"exceeds the context window",  # OpenAI Responses
    r"prompt is too long",  # Anthropic, Bedrock
    r"exceed context limit",  # Anthropic
    r"max_completion_tokens\W* is too large",  # vLLM
    r"exceed_context_size_error|exceeds the available context size",  # llama.cpp
    r"input token count.{0,20} exceeds the maximum",  # Gemini
    r"input is too long|too many total text bytes",  # Bedrock
    r"maximum prompt length is",  # xAI
    r"context_?window_?exceeded|contextoverflow",  # frameworks' own exception types
)
LIMITS = (
    r"maximum (?:context|prompt) length is (\d+)",
    r"configured limit of (\d+)",
    r"> (\d+)",
    r"n_ctx\W+(\d+)",
    r"tokens allowed \(?(\d+)",
)
SIZES = (
    r"resulted in (\d+)",
    r"you requested (?:about )?(\d+)",
    r"request (?:has|contains) (\d+)",
    r"too long: (\d+)",
    r"context limit: (\d+)",
    r"n_prompt_tokens\W+(\d+)",
    r"input token count \(?(\d+)",
)
RESERVED = (r"context limit: \d+ \+ (\d+)", r"is too large: (\d+)")


@dataclass(frozen=True)
class Overflow:
    """The provider's own figures, where it gave them."""

    limit: int | None
    size: int | None


def parse_overflow(error: BaseException | str) -> Overflow | None:
    text = _text_of(error)
    if not any(re.search(wording, text) for wording in WORDINGS):
        return None
    limit = _first_number(LIMITS, text)
    room_for_input = limit and max(limit - (_first_number(RESERVED, text) or 0), 1)
    return Overflow(room_for_input, _first_number(SIZES, text))


def refuses_thinking(error: BaseException | str) -> bool:
    """Whether a thinking block was refused because the messages before it have changed."""
    pattern = r"thinking.{0,200}(bound to|prefix.mismatch)|invalid .?signature.? in .?thinking"
    return bool(re.search(pattern, _text_of(error)))


def _text_of(error: BaseException | str) -> str:
    text = error if isinstance(error, str) else " ".join(_descriptions(error))
    return re.sub(r"(?<=\d),(?=\d{3})", "", text.lower())


def _descriptions(error: BaseException) -> Iterator[str]:
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in seen:
        seen.append(cause)
        yield f"{type(cause).__name__} {cause} {getattr(cause, 'body', '')}"
        cause = cause.__cause__


def _first_number(patterns: tuple[str, ...], text: str) -> int | None:
    return next((int(found[1]) for p in patterns if (found := re.search(p, text))), None)
