"""The one hook that every strategy runs behind: the whole history in, what to send out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from midfold.evals.probes import Json
from midfold.evals.transcript import Transcript

if TYPE_CHECKING:  # Slow to import, and most runs have no model.
    from midfold.evals.model import CachedModel


class Strategy(ABC):
    """Serves one conversation."""

    replayed = 40  # How many of the requests before a probe it is given first.
    tools: Sequence[Json] = ()  # The recall tool, if it has one.

    def __init__(
        self, transcript: Transcript, budget: int, model: "CachedModel | None" = None
    ) -> None:
        self.transcript = transcript
        self.budget = budget
        self.model = model  # Answers the probes, if the run has one.
        self.room = budget - transcript.overhead()  # What the messages may take.

    @abstractmethod
    def fit(self, messages: list[Json]) -> list[Json]: ...

    def replay(self, messages: list[Json]) -> list[Json]:
        """Fit a request that comes before the probe, and whose view no model will read."""
        return self.fit(messages)

    def recall(self, arguments: Json) -> str:
        return ""

    def explain(self, position: int) -> str | None:
        """What the last view did with this message, if the strategy can say."""
        return None
