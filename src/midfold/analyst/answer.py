"""What a question gets back."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic_ai.usage import RequestUsage, RunUsage

UNVERIFIED = " [unverified]"  # follows each id or figure that failed its check
_CUT_OFF: dict[str | None, str] = {
    "length": "the reply reached its limit of length",
    "content_filter": "the provider's content filter stopped the reply",
    "error": "the provider reported an error",
}


@dataclass(frozen=True)
class Usage:
    requests: int = 0
    tool_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0  # of the input tokens, those read from the provider's cache
    cost: float | None = None  # in dollars; None if a request has no known price

    @classmethod
    def of(cls, used: "RunUsage | RequestUsage", tool_calls: int = 0) -> "Usage":
        tokens = used.input_tokens, used.output_tokens, used.cache_read_tokens
        cost = None if used.cost is None else float(used.cost)
        return cls(used.requests, tool_calls, *tokens, cost)

    def __add__(self, other: "Usage") -> "Usage":
        costs = [usage.cost for usage in (self, other) if usage.requests]
        return Usage(
            self.requests + other.requests,
            self.tool_calls + other.tool_calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            None if None in costs or not costs else round(sum(filter(None, costs)), 10),
        )


@dataclass(frozen=True)
class Answer:
    text: str  # with each failed check marked in place
    citations: tuple[str, ...] = ()  # whole ids of stored spans, in the order of the text
    unverified: tuple[str, ...] = ()  # ids and figures, as written
    usage: Usage = Usage()
    subagent_usage: dict[str, Usage] = field(default_factory=dict)
    marks: tuple[tuple[int, int], ...] = ()  # where in the text each of those is, with its mark
    cut_off: bool = False  # The model did not finish it, and the text ends by saying so.

    def ended_by(self, finish_reason: str | None) -> "Answer":
        if not (why := _CUT_OFF.get(finish_reason)):
            return self
        text = f"{self.text}\n\n[Cut off: {why}. This answer is incomplete.]"
        return replace(self, text=text, cut_off=True)
