"""Everything that a run found, with the settings that every output must state."""

from dataclasses import dataclass

from midfold.evals.reports.scores import Scores


@dataclass(frozen=True)
class Results:
    source: str
    budget: int
    model: str | None
    scores: tuple[Scores, ...]
    notes: tuple[str, ...]  # What was left out, or makes the figures mean less.

    @property
    def sweep(self) -> list[int]:
        return list(self.scores[0].by_turn)

    @property
    def mode(self) -> str:
        if self.model:
            return f"With the model {self.model}: is the answer or tool call right?"
        return "Without a model: is the evidence in the view, or one recall away?"

    @property
    def setting(self) -> str:
        probes = len(self.scores[0].outcomes)
        count = f"{probes:,} probe{'s' * (probes != 1)}"
        return f"{count} from {self.source}, with a budget of {self.budget:,} tokens."
