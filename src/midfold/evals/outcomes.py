"""How each probe went, and the figures that sum a group of them up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean

from midfold.evals.probes import Probe

Z_95 = 1.96


class Verdict(StrEnum):
    IN_VIEW = "in view"
    RECALLED = "one recall away"
    RIGHT = "right"
    OVERFLOW = "overflow"
    INVALID = "invalid view"
    MISSING = "evidence missing"
    OUTDATED = "outdated value"
    WRONG = "wrong answer"

    @property
    def passed(self) -> bool:
        return self in (Verdict.IN_VIEW, Verdict.RECALLED, Verdict.RIGHT)


@dataclass(frozen=True)
class Outcome:
    conversation: str
    probe: Probe
    verdict: Verdict
    history_tokens: int
    tokens: int
    cache_share: float | None  # None until two requests have been sent.
    answer: str = ""
    recalls: int = 0
    # Kept for failures only.
    evidence: tuple[str, ...] = ()  # Where each fact went, or why no request could be sent.
    view: tuple[tuple[str, str], ...] = ()  # Role and text.


@dataclass(frozen=True)
class Tally:
    """Scores and shares are percentages."""

    probes: int
    passed: int
    passed_without_recall: int
    tokens: int
    history_tokens: int
    cache_share: float | None

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "Tally":
        passed = [outcome for outcome in outcomes if outcome.verdict.passed]
        shares = [100 * o.cache_share for o in outcomes if o.cache_share is not None]
        return cls(
            probes=len(outcomes),
            passed=len(passed),
            passed_without_recall=sum(not outcome.recalls for outcome in passed),
            tokens=round(fmean(outcome.tokens for outcome in outcomes)),
            history_tokens=round(fmean(outcome.history_tokens for outcome in outcomes)),
            cache_share=fmean(shares) if shares else None,
        )

    @property
    def score(self) -> float:
        return 100 * self.passed / self.probes

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which stays meaningful at 0 and 100."""
        share, weight = self.passed / self.probes, Z_95**2 / self.probes
        centre = (share + weight / 2) / (1 + weight)
        spread = math.sqrt(weight * share * (1 - share) + weight**2 / 4) / (1 + weight)
        return 100 * max(centre - spread, 0), 100 * min(centre + spread, 1)


def percent(score: float | None) -> str:
    """A whole number, but never 100 for a score that is short of it."""
    if score is None:
        return "–"
    return f"{min(score, 99) if score < 100 else score:.0f}%"
