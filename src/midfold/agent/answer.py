"""What a question gets back."""

from dataclasses import dataclass, field
from typing import Any

UNVERIFIED = " [unverified]"  # follows each id or figure that failed its check


@dataclass(frozen=True)
class Usage:
    requests: int = 0
    tool_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.requests + other.requests,
            self.tool_calls + other.tool_calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
        )


@dataclass(frozen=True)
class Answer:
    text: str  # with each failed check marked in place
    citations: tuple[str, ...] = ()  # whole ids of stored spans, in the order of the text
    unverified: tuple[str, ...] = ()  # ids and figures, as written
    usage: Usage = Usage()
    subagent_usage: dict[str, Usage] = field(default_factory=dict)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Answer":
        return cls(
            saved["text"],
            tuple(saved["citations"]),
            tuple(saved["unverified"]),
            Usage(**saved["usage"]),
            {name: Usage(**usage) for name, usage in saved["subagent_usage"].items()},
        )
