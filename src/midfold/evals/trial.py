"""One probe put to one strategy, with a model or without."""

import sys
from collections.abc import Iterator
from dataclasses import replace

from midfold.errors import BudgetTooSmall
from midfold.evals.answers import is_right
from midfold.evals.calls import arguments_of, exchange, is_recall
from midfold.evals.matching import Plain, mentions, plain, shows
from midfold.evals.outcomes import Outcome, Verdict
from midfold.evals.probes import Json, Probe
from midfold.evals.strategies.base import Strategy
from midfold.formats.message import Message, user_message

MAX_RECALLS = 2  # Enough for a join. Then the model must answer.


class Unsendable(Exception):
    """Its arguments are the verdict and the reason."""


class Trial:
    def __init__(self, probe: Probe, strategy: Strategy) -> None:
        self.probe = probe
        self.strategy = strategy
        self.transcript = strategy.transcript
        self.asked = [user_message(probe.question)] if probe.question else []
        self.history = self.transcript.messages[: probe.loaded] + self.asked
        self.history_tokens = self.transcript.tokens(self.history) + self.transcript.overhead()
        self.view: list[Json] = []
        self.tokens = 0
        self.pages: list[str] = []  # What recall gave.
        self.answer = ""

    def run(self, cache_share: float | None) -> Outcome:
        try:
            verdict = self._ask() if self.strategy.model else self._look()
            evidence = self._whereabouts()
        except Unsendable as problem:
            verdict, evidence = problem.args[0], iter(problem.args[1:])
        return Outcome(
            self.transcript.name,
            self.probe,
            verdict,
            self.history_tokens,
            self.tokens,
            cache_share,
            self.answer,
            recalls=len(self.pages),
            evidence=() if verdict.passed else tuple(dict.fromkeys(evidence)),
            view=() if verdict.passed else tuple(self._shown()),
        )

    def _whereabouts(self) -> Iterator[str]:
        """Where each piece of evidence went."""
        seen, recalled = self._seen(), plain("\n".join(self.pages))
        for fact in self.probe.facts:
            if shows(seen, fact):
                state = "is in the view"
            elif shows(recalled, fact):
                state = "came back by recall"
            elif mentions(seen, fact.value) or mentions(recalled, fact.value):
                state = f"is shown, but apart from {', '.join(fact.beside + fact.after)}"
            else:
                state = "is not in the view" + (", and recall missed it" if self.pages else "")
            fate = self.strategy.explain(fact.position)
            account = f" That message was {fate}." if fate else ""
            yield f"{fact.value}, from m{fact.position}, {state}.{account}"
        if self.probe.outdated and shows(seen, self.probe.outdated):
            yield f"The outdated {self.probe.outdated.value} is in the view."

    def _shown(self) -> Iterator[tuple[str, str]]:
        if self.view and (system := self.transcript.system):
            yield "system", system
        for message in map(self.transcript.read, self.view):
            yield message.role, sys.intern(message.full_text)  # Failures' views overlap.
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
        if probe.may_be_forgotten:
            return Verdict.IN_VIEW
        if not probe.prompts_search or not self.strategy.tools:
            return Verdict.MISSING
        has_lead = probe.follow_up and probe.facts[0] not in missing
        query = probe.follow_up if has_lead else self._newest_request()
        self.pages.append(self.strategy.recall({"query": query}))
        found = self.pages[0].replace(probe.question, "")
        return Verdict.RECALLED if all(shows(found, f) for f in missing) else Verdict.MISSING

    def _ask(self) -> Verdict:
        while True:
            self._fit()
            reply = self._reply()
            recalls = list(filter(is_recall, reply.calls))
            is_answered = is_right(self.probe, reply) and bool(self.probe.call or not recalls)
            if is_answered or not (recalls and self._may_recall()):
                self.answer = reply.full_text
                return Verdict.RIGHT if is_answered else Verdict.WRONG
            page = self.strategy.recall(arguments_of(recalls[0]))
            self.pages.append(page)
            # The id is ours, so that saved replies are found.
            call = replace(recalls[0], id=f"recall_{len(self.pages)}")
            self.history += exchange(self.transcript.format.name, call, page)

    def _reply(self) -> Message:
        transcript, model, settings = self.transcript, self.strategy.model, {}
        assert model
        system = [Message("system", transcript.system)] if transcript.system else []
        # The recording's tools cannot be run, so a question is answered without them.
        tools = [*(transcript.tools if self.probe.call else ()), *self.strategy.tools]
        if self.strategy.tools and not self._may_recall() and not self.probe.call:
            settings["tool_choice"] = "none"
        reply = model.ask([*system, *map(transcript.read, self.view)], tools, **settings)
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
        if fault := self.transcript.unpaired(view):
            raise Unsendable(Verdict.INVALID, fault)
        if not (text := self.transcript.text(view)) or self.probe.question[:40] not in text:
            raise Unsendable(Verdict.INVALID, "The view lacks the question.")

    def _seen(self) -> Plain:
        """Without the question, whose words would lend a context to any value beside it."""
        text = self.transcript.searchable(self.view)
        if not self.asked:
            return text
        before, _, after = text.rpartition(plain(self.probe.question))
        return Plain(before + after)

    def _newest_request(self) -> str:
        said = map(self.transcript.read, reversed(self.history))
        return next((message.text for message in said if message.is_request), "")
