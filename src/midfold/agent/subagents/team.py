"""The subagents of one question: their model, their limits, and what is shown of them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Literal

from pydantic_ai.models.concurrency import ConcurrencyLimitedModel

from midfold.agent import transcript
from midfold.agent.answer import Usage
from midfold.agent.events import Event, Subagent
from midfold.agent.subagents import recall
from midfold.agent.subagents.limits import MAX_SUBAGENTS, REPORT_TOKENS, Allowance
from midfold.agent.turn import TurnContext
from midfold.context.shrink import shrink
from midfold.errors import MidfoldError

State = Literal["started", "working", "done", "failed"]


class Team:
    def __init__(self, turn: TurnContext) -> None:
        self.turn = turn
        self.analyst = analyst = turn.analyst
        model = analyst.model.helper or analyst.model
        self.allowance = Allowance.of(model)
        limited = ConcurrencyLimitedModel(model.model, self.allowance.workers)
        self.model = replace(model, model=limited)
        self._places = asyncio.Semaphore(self.allowance.workers)
        self.report_tokens = min(REPORT_TOKENS, analyst.result_tokens)
        self._started = 0

    async def delegate(self, task: str) -> str:
        async with self.place():
            child = self.analyst.child(self.model, self.allowance.limits)
            tell = partial(self.tell, child.name, task)
            tell("started")
            try:
                answer = await child.ask(task, partial(tell, "working"))
            except MidfoldError as error:
                tell("failed")
                raise MidfoldError(
                    f"This subagent failed, so its part is missing: {error}\n"
                    f"{recall.pointer(child.name)}"
                ) from None
            finally:
                self._count(child.name)
            tell("done")
        self.turn.subagent_usage.update({child.name: answer.usage, **answer.subagent_usage})
        return f"{shrink(answer.text, self.report_tokens)}\n{recall.pointer(child.name)}"

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        self._started += 1
        if self._started > MAX_SUBAGENTS:
            raise MidfoldError(f"One question may start {MAX_SUBAGENTS} subagents, and no more.")
        async with self._places:
            yield

    def tell(self, name: str, task: str, state: State, event: Event | None = None) -> None:
        self.turn.emit(Subagent(name, task, state, event))

    def _count(self, name: str) -> None:
        """From its transcript, which a subagent leaves even when it fails."""
        history = transcript.history(self.analyst.conversations.turns(name))
        self.turn.subagent_usage[name] = sum(
            (
                Usage(1, len(reply.tool_calls), reply.usage.input_tokens, reply.usage.output_tokens)
                for reply in history
                if reply.kind == "response"
            ),
            Usage(),
        )
