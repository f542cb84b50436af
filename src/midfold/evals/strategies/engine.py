"""Midfold itself, through the calls that every adapter makes."""

from midfold.context.policies.base import Policy
from midfold.context.session import Session
from midfold.evals.probes import Json
from midfold.evals.strategies.base import Strategy
from midfold.evals.transcript import Transcript


class Engine(Strategy):
    replayed = 100  # Each fold builds on the last, and this is room for several.

    def __init__(self, transcript: Transcript, budget: int, policy: str | Policy) -> None:
        super().__init__(transcript, budget)
        self.session = Session(budget, format=transcript.conversation.format, policy=policy)
        self.tools = self.session.tools

    def fit(self, messages: list[Json]) -> list[Json]:
        conversation = self.transcript.conversation
        tools = [*conversation.tools, *self.tools]
        return self.session.fit(messages, tools=tools, system=conversation.system).messages

    def recall(self, arguments: Json) -> str:
        known = {name: arguments[name] for name in ("query", "ref", "offset") if name in arguments}
        return self.session.recall(**known)

    def explain(self, position: int) -> str | None:
        if self.session.view is None:
            return None
        decision = self.session.view.decisions[position]
        return f"{decision.action} ({decision.reason})"
