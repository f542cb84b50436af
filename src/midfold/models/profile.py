"""How much to ask of a model, whether it runs here or on a server."""

import os
import re
from dataclasses import dataclass

from midfold.errors import MidfoldError

MIN_LARGE_PARAMETERS = 7e9
# As in qwen3:4b, SmolLM2-135M, mixtral:8x7b and gemma3n:e2b. The a3b of 30b-a3b is no size.
_SIZE = re.compile(r"(?i)(?<![a-z\d])(?:(\d+)x|e)?(\d+(?:\.\d+)?(?=b)|\d{3}(?=m))([bm])(?![a-z\d])")


@dataclass(frozen=True)
class Profile:
    is_guided: bool  # It is given one simple choice at a time, with examples.
    steps: int  # Replies that call tools, for one question.
    result_tokens: int  # Of one tool result.
    subagent_steps: int
    subagent_tokens: int
    subagent_seconds: int


# A small model gains nothing from more steps or longer results, and often reads slowly.
SMALL = Profile(
    is_guided=True,
    steps=2,
    result_tokens=700,
    subagent_steps=4,
    subagent_tokens=20_000,
    subagent_seconds=1_800,
)
LARGE = Profile(
    is_guided=False,
    steps=20,
    result_tokens=6_000,
    subagent_steps=12,
    subagent_tokens=5_000_000,
    subagent_seconds=900,
)


def chosen_profile(variable: str) -> Profile | None:
    """The profile that an environment variable names, if it is set."""
    name = os.environ.get(variable, "").strip()
    try:
        return {"": None, "small": SMALL, "large": LARGE}[name.lower()]
    except KeyError:
        raise MidfoldError(f"{variable} must be small or large, not {name!r}.") from None


def default_profile(name: str, parameters: float | None = None) -> Profile:
    """By the size that its server states, else that in its name. Hosted models state neither."""
    if not parameters and (size := _SIZE.search(name)):
        experts, count, unit = size.groups()
        parameters = int(experts or 1) * float(count) * (1e9 if unit in "bB" else 1e6)
    return SMALL if parameters and parameters < MIN_LARGE_PARAMETERS else LARGE
