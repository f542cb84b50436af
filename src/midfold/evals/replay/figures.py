"""What a strategy kept over a replay, and what it cost."""

from dataclasses import dataclass, field
from typing import Any

# Each measure's name and heading.
KEPT = {"words": "user's words", "edits": "text for edits", "values": "values for calls"}
MEASURES = {"unsendable": "unsendable", "altered": "altered calls", **KEPT, "price": "price"}


@dataclass
class Replay:
    """Each measure is a part of a whole. For `price`, the whole is that of sending everything."""

    parts: dict[str, float] = field(default_factory=lambda: dict.fromkeys(MEASURES, 0.0))
    wholes: dict[str, float] = field(default_factory=lambda: dict.fromkeys(MEASURES, 0.0))

    def add(self, measure: str, part: float, whole: float = 1) -> None:
        self.parts[measure] += part
        self.wholes[measure] += whole

    def share(self, measure: str) -> float | None:
        """A percentage, or None if the recordings give no occasion for this measure."""
        return 100 * self.parts[measure] / self.wholes[measure] if self.wholes[measure] else None

    def to_json(self) -> dict[str, Any]:
        shares = {measure: self.share(measure) for measure in MEASURES}
        return {
            **{name: share and round(share, 2) for name, share in shares.items()},
            "billed_tokens": round(self.parts["price"]),
            "out_of": {name: round(whole) for name, whole in self.wholes.items()},
        }
