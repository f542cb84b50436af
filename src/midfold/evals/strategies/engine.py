"""Midfold itself, through the calls that every adapter makes."""

from typing import Any

from midfold.context.policies.base import Fold, Middle, Policy
from midfold.context.session import Session
from midfold.evals.probes import Json
from midfold.evals.strategies.base import Strategy


def keep_nothing(middle: Middle) -> Fold:
    """The control: what it scores is owed to the anchors and to retrieval, and to no policy."""
    return Fold()


class Engine(Strategy):
    replayed = 100  # Each fold builds on the last, and this is room for several.

    def __init__(self, *settings: Any, policy: str | Policy) -> None:
        super().__init__(*settings)
        format = self.transcript.format.name
        # With a name, each probe is an edit of one conversation, and not the start of another.
        self.session = Session(self.budget, format=format, policy=policy, name="eval")
        self.tools = self.session.tools

    def fit(self, messages: list[Json]) -> list[Json]:
        tools = [*self.transcript.tools, *self.tools]
        return self.session.fit(messages, tools=tools, system=self.transcript.system).messages

    def recall(self, arguments: Json) -> str:
        known = {name: arguments[name] for name in ("query", "ref", "offset") if name in arguments}
        return self.session.recall(**known)

    def explain(self, position: int) -> str | None:
        if self.session.view is None:
            return None
        decision = self.session.view.decisions[position]
        return f"{decision.action} ({decision.reason})"
