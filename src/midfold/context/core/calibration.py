"""What a provider's replies have taught a conversation about its counts and its window."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from midfold.formats.media import Media
from midfold.formats.overflow import Overflow

# In a short view, a difference is more likely a fixed overhead than a ratio.
OVERHEAD_TOKENS = 400
MARGIN = 1.03
# Far lower usage is no count of the view: cached tokens were left out, or the server truncated.
MIN_CREDIBLE_SHARE = 0.5
# Nor is far higher usage, which no tokenizer explains: it was summed over several requests.
MAX_CREDIBLE_SCALE = 3
CREDIT_SHARE = 0.9
AFTER_OVERFLOW = 0.75  # of the refused view, when the error gives no figures
AFTER_EXACT_OVERFLOW = 0.85  # of the stated limit, which the reply must fit in too


class MediaLimits(NamedTuple):
    images: int | None = None  # with pages
    size: int | None = None  # in bytes
    file_size: int | None = None

    @classmethod
    def used_by(cls, media: Sequence[Media]) -> "MediaLimits":
        sizes = [each.size for each in media]
        return cls(sum(each.images for each in media), sum(sizes), max(sizes, default=0))


@dataclass(frozen=True)
class Calibration:
    """Turns the engine's count into the provider's: `scale * count + offset - credit`."""

    scale: float = 1.0
    offset: int = 0
    credit: int = 0  # holds only for the text that was observed, so it lapses when that changes
    credit_revision: int = 0
    ceiling: int | None = None  # the most that the provider takes, by the engine's count,
    ceiling_budget: int = 0  # until the caller declares a larger budget than this
    refuses_stale_thinking: bool = False
    media_limits: MediaLimits = MediaLimits()  # noqa: RUF009
    # If usage has raised the counts: the history's length then, and the scale and offset before.
    raised: tuple[int, float, int] | None = None

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Calibration":
        limits, raised = MediaLimits(*data.get("media_limits", ())), data.get("raised")
        return cls(**{**data, "media_limits": limits, "raised": raised and tuple(raised)})

    def credit_at(self, revision: int) -> int:
        return self.credit if revision == self.credit_revision else 0

    def corrected(self, count: int, revision: int | None = None) -> int:
        credit = 0 if revision is None else self.credit_at(revision)
        return math.ceil(self.scale * count) + self.offset - credit

    def allowance(self, budget: int) -> int:
        """How much of the engine's count fits in a budget."""
        allowed = math.floor((budget - self.offset) / self.scale)
        if self.ceiling is not None and budget <= self.ceiling_budget:
            return min(allowed, self.ceiling)
        return allowed

    def observed(self, count: int, reported: int, revision: int, length: int) -> "Calibration":
        """`length` is that of the history whose view was sent."""
        # A limit of none was only a way to be rid of one file, which the layout now leaves out.
        new = replace(self, media_limits=MediaLimits(*(n or None for n in self.media_limits)))
        most = MAX_CREDIBLE_SCALE * (count + OVERHEAD_TOKENS)
        if not MIN_CREDIBLE_SHARE * count <= reported <= most:
            return new
        if reported <= count:
            credit = 0 if self.ceiling else int(CREDIT_SHARE * (count - reported))
            return replace(new.uncorrected(), credit=credit, credit_revision=revision)
        scale = MARGIN * (reported + OVERHEAD_TOKENS) / (count + OVERHEAD_TOKENS)
        offset = max(0, math.ceil(reported - scale * count))
        raised = (length, self.scale, self.offset)
        return replace(new, scale=scale, offset=offset, credit=0, raised=raised)

    def uncorrected(self) -> "Calibration":
        return replace(self, scale=1.0, offset=0, raised=None)

    def before_raise(self) -> "Calibration":
        _, scale, offset = self.raised or (0, self.scale, self.offset)
        return replace(self, scale=scale, offset=offset, raised=None)

    def tightened(self, count: int, budget: int, overflow: Overflow) -> "Calibration":
        """Always below the view that was refused, so a retry never grows the context."""
        ceiling = AFTER_OVERFLOW * count
        if overflow.limit and overflow.size and overflow.size > overflow.limit:
            ceiling = AFTER_EXACT_OVERFLOW * count * overflow.limit / overflow.size
        elif overflow.limit:
            ceiling = min(ceiling, AFTER_EXACT_OVERFLOW * overflow.limit)
        return replace(self, ceiling=int(ceiling), ceiling_budget=budget, credit=0)
