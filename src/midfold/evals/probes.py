"""The probes that test what an agent still knows of a conversation."""

import json
from dataclasses import dataclass, field
from typing import Any

from pydantic import with_config

Json = dict[str, Any]


@dataclass(frozen=True)
class Fact:
    """A value, with the words that make it an answer: a bare id tells a model nothing."""

    value: str
    position: int  # Of the message that states it.
    beside: tuple[str, ...] = ()
    after: tuple[str, ...] = ()  # Must come first, as the first of a list does for "the second".
    reach: int = 0  # How many characters from the value those words may stand.


@with_config(extra="forbid")
@dataclass(frozen=True)
class ExpectedCall:
    name: str
    arguments: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Probe:
    """One test of the turn that follows the first `loaded` messages of a conversation."""

    kind: str
    turns: int  # The N that it is reported under.
    loaded: int
    question: str = ""  # Empty when the recording itself leads up to the test.

    # Without a model, these decide. A probe with no facts can be scored only with a model.
    facts: tuple[Fact, ...] = ()
    outdated: Fact | None = None  # An agent that sees only this has no reason to search.
    may_be_forgotten: bool = False  # A lifted rule does no harm if it is out of view too.
    prompts_search: bool = True  # Nothing prompts a search for a forgotten instruction.
    follow_up: str = ""  # What to search for once the first fact is in view.

    # With a model, these decide. A probe that expects nothing expects "that was never said".
    expected: tuple[str, ...] = ()
    call: ExpectedCall | None = None
    rivals: str = ""  # A pattern: an answer with a match that is not expected is wrong.
    suits_model: bool = True

    language: str = ""  # Of the suite's wordings.

    @property
    def depth(self) -> float | None:
        """Where the earliest fact lies, from 0 at the start of the history to 1 at its end."""
        if not self.facts:
            return None
        return min(fact.position for fact in self.facts) / self.loaded

    @property
    def expectation(self) -> str:
        values = ", ".join(self.expected)
        if not self.call:
            return values or "that it was never said"
        arguments = json.dumps(self.call.arguments, ensure_ascii=False)
        return f"{self.call.name}({arguments if self.call.arguments else values})"
