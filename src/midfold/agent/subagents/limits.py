"""How much subagents may do. A local model gets less, since it reads a thousand times slower."""

import os
from dataclasses import dataclass

from midfold.agent.models import OpenModel
from midfold.agent.turn import Limits
from midfold.errors import MidfoldError

MAX_DEPTH = 1  # of delegation: a subagent may call the specialists, but cannot delegate
MAX_SUBAGENTS = 32  # for one question
MAX_WORKERS = 256
REPORT_TOKENS = 800


@dataclass(frozen=True)
class Allowance:
    """`steps`, `tokens` and `seconds` are for each subagent; `workers` is for all together."""

    workers: int
    steps: int
    tokens: int
    seconds: float

    @classmethod
    def of(cls, model: OpenModel) -> "Allowance":
        steps, tokens, seconds = (12, 5_000_000, 900) if model.is_hosted else (4, 20_000, 1_800)
        return cls(
            min(MAX_WORKERS, _setting("MIDFOLD_SUBAGENT_WORKERS", model.parallel)),
            steps,
            _setting("MIDFOLD_SUBAGENT_TOKENS", tokens),
            _setting("MIDFOLD_SUBAGENT_SECONDS", seconds),
        )

    @property
    def limits(self) -> Limits:
        return Limits(self.steps, self.tokens, self.seconds)


def _setting(name: str, default: int) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not text.isdecimal() or not int(text):
        raise MidfoldError(f"{name} must be a whole number above 0, not {text!r}.")
    return int(text)
