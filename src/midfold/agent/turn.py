"""What one turn may spend, and what its tools can reach."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from midfold.agent.answer import Usage
from midfold.agent.events import Listener

if TYPE_CHECKING:
    from midfold.agent.analyst import Analyst


@dataclass(frozen=True)
class Limits:
    steps: int = 20  # replies that call tools; after these, the model must answer
    tokens: int | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class TurnContext:
    analyst: "Analyst"
    question: str
    emit: Listener
    subagent_usage: dict[str, Usage] = field(default_factory=dict)
