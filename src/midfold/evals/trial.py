"""One probe put to one strategy, with a model or without."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from midfold.errors import BudgetTooSmall
from midfold.evals.answers import is_right
from midfold.evals.calls import arguments_of, exchange, is_recall
from midfold.evals.matching import mentions, shows
from midfold.evals.outcomes import Verdict
from midfold.evals.probes import Json, Probe
from midfold.evals.strategies.base import Strategy
from midfold.formats.message import Message, user_message

if TYPE_CHECKING:
    from midfold.evals.model import CachedModel

MAX_RECALLS = 2  # Enough for a join. Then the model must answer.


class Unsendable(Exception):
    def __init__(self, verdict: Verdict, reason: str) -> None:
        self.verdict = verdict
        self.reason = reason


class Trial:
    def __init__(self, probe: Probe, strategy: Strategy) -> None:
        self.probe = probe
        self.strategy = strategy
        self.transcript = strategy.transcript
        self.asked = [user_message(probe.question)] if probe.question else []
        self.history = self.transcript.conversation.messages[: probe.loaded] + self.asked
        self.history_tokens = self.transcript.tokens(self.history) + self.transcript.overhead()
        self.view: list[Json] = []
        self.tokens = 0
        self.pages: list[str] = []  # What recall gave.
        self.answer = ""
        self.refusal = ""

    def run(self, model: "CachedModel | None") -> Verdict:
        try:
            return self._ask(model) if model else self._look()
        except Unsendable as problem:
            self.refusal = problem.reason
            return problem.verdict

    def whereabouts(self) -> Iterator[str]:
        """Where each piece of evidence went."""
        if self.refusal:
            yield self.refusal
            return
        seen, recalled = self._seen(), "\n".join(self.pages)
        for fact in self.probe.facts:
            if shows(seen, fact):
                state = "is in the view"
            elif shows(recalled, fact):
                state = "came back by recall"
            elif mentions(seen + recalled, fact.value):
                state = f"is shown, but apart from {', '.join(fact.beside + fact.after)}"
            else:
                state = "is not in the view" + (", and recall missed it" if self.pages else "")
            fate = self.strategy.explain(fact.position)
            account = f" That message was {fate}." if fate else ""
            yield f"{fact.value}, from m{fact.position}, {state}.{account}"
        if self.probe.outdated and shows(seen, self.probe.outdated):
            yield f"The outdated {self.probe.outdated.value} is in the view."

    def shown(self) -> Iterator[tuple[str, str]]:
        if self.view and (system := self.transcript.conversation.system):
            yield "system", system
        for message in map(self.transcript.read, self.view):
            yield message.role, message.full_text
        text = self.transcript.text(self.view)
        yield from (("recall", page) for page in self.pages if page not in text)

    def _look(self) -> Verdict:
        self._fit()
        probe, seen = self.probe, self._seen()
        missing = [fact for fact in probe.facts if not shows(seen, fact)]
        if not missing:
            return Verdict.IN_VIEW
        if probe.outdated and shows(seen, probe.outdated):
            return Verdict.OUTDATED
        if not probe.prompts_search or not self.strategy.tools:
            return Verdict.MISSING
        has_lead = probe.follow_up and probe.facts[0] not in missing
        query = probe.follow_up if has_lead else self._newest_request()
        self.pages.append(self.strategy.recall({"query": query}))
        found = self.pages[0].replace(probe.question, "")
        return Verdict.RECALLED if all(shows(found, f) for f in missing) else Verdict.MISSING

    def _ask(self, model: "CachedModel") -> Verdict:
        while True:
            self._fit()
            reply = self._reply(model)
            recalls = list(filter(is_recall, reply.calls))
            is_answered = is_right(self.probe, reply) and bool(self.probe.call or not recalls)
            if is_answered or not (recalls and self._may_recall()):
                self.answer = reply.full_text
                return Verdict.RIGHT if is_answered else Verdict.WRONG
            page = self.strategy.recall(arguments_of(recalls[0]))
            self.pages.append(page)
            self.history += exchange(self.transcript.format.name, recalls[0], page, len(self.pages))

    def _reply(self, model: "CachedModel") -> Message:
        conversation, settings = self.transcript.conversation, {}
        system = [Message("system", conversation.system)] if conversation.system else []
        # The recording's tools cannot be run, so a question is answered without them.
        tools = [*(conversation.tools if self.probe.call else ()), *self.strategy.tools]
        if self.strategy.tools and not self._may_recall() and not self.probe.call:
            settings["tool_choice"] = "none"
        reply = model.ask([*system, *map(self.transcript.read, self.view)], tools, **settings)
        if reply is None:
            raise Unsendable(Verdict.OVERFLOW, "The model refused the request as too long.")
        return reply

    def _may_recall(self) -> bool:
        return bool(self.strategy.tools) and len(self.pages) < MAX_RECALLS

    def _fit(self) -> None:
        strategy, self.view = self.strategy, []
        try:
            view = strategy.fit(self.history)
        except BudgetTooSmall as error:
            self.tokens = error.needed
            raise Unsendable(Verdict.OVERFLOW, str(error)) from None
        self.tokens = self.transcript.tokens(view) + self.transcript.overhead(strategy.tools)
        if self.tokens > strategy.budget:
            reason = f"The request has {self.tokens:,} tokens; the budget is {strategy.budget:,}."
            raise Unsendable(Verdict.OVERFLOW, reason)
        self.view = view
        if fault := self.transcript.unpaired(view) or self._lost_request():
            raise Unsendable(Verdict.INVALID, fault)

    def _lost_request(self) -> str | None:
        text = self.transcript.text(self.view)
        if not text or self.probe.question[:40] not in text:
            return "The view lacks the question."
        return None

    def _seen(self) -> str:
        """Without the question, whose words would lend a context to any value beside it."""
        text = self.transcript.text(self.view)
        before, _, after = text.rpartition(self.probe.question) if self.asked else (text, "", "")
        return f"{self.transcript.conversation.system}\n{before}{after}"

    def _newest_request(self) -> str:
        said = map(self.transcript.read, reversed(self.history))
        return next((message.text for message in said if message.role == "user"), "")
