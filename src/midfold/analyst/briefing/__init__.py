"""Code computes and the model explains: the facts that go before a question."""

from dataclasses import dataclass
from typing import Literal

Topic = Literal["the traces", "earlier conversations", "the question", "the page"]
SUMMARY: Topic = "the traces"
KNOWN_PROBLEMS: Topic = "earlier conversations"
LOOKUP: Topic = "the question"
OPEN_TRACE: Topic = "the page"


@dataclass(frozen=True)
class Briefing:
    about: Topic
    lines: tuple[str, ...]  # A lookup's first says which column holds what the question named.
    # Of a summary: the traces, spans and errors that it counts. It is stale once they change.
    counts: tuple[int, int, int] | None = None

    @property
    def text(self) -> str:
        return "\n".join(self.lines)
