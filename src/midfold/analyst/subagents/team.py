"""The subagents of one question: their model, their limits, and what is shown of them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from pydantic_ai.models.concurrency import ConcurrencyLimitedModel

from midfold.analyst import transcript
from midfold.analyst.answer import Answer, Usage
from midfold.analyst.conversations import Conversations
from midfold.analyst.events import Listener, Subagent
from midfold.analyst.limits import TurnLimits, subagent_limits, subagent_workers
from midfold.analyst.subagents.recall import pointer
from midfold.analyst.tools import Tool
from midfold.context.shrink import shrink
from midfold.errors import MidfoldError
from midfold.models import OpenModel

MAX_SUBAGENTS = 32  # for one question
MAX_REPORT_TOKENS = 800
MAX_PLAN_CHARACTERS = 1_000

Ask = Callable[[str, Listener], Awaitable[Answer]]


class Team:
    """Each subagent's conversation goes under `parent`, and what it spent into `usage`."""

    def __init__(
        self,
        model: OpenModel,
        conversations: Conversations,
        parent: str,
        result_tokens: int,
        emit: Listener,
        usage: dict[str, Usage],
    ) -> None:
        self.conversations, self._parent, self.emit, self.usage = conversations, parent, emit, usage
        self.limits, self.workers = subagent_limits(model), subagent_workers(model)
        self.model = replace(model, model=ConcurrencyLimitedModel(model.model, self.workers))
        self.report_tokens = min(MAX_REPORT_TOKENS, result_tokens)
        self._running = asyncio.Semaphore(self.workers)
        self._started = 0

    @asynccontextmanager
    async def start(self, task: str) -> AsyncIterator[tuple[str, Listener]]:
        """Waits for a free worker. Gives the subagent's name, and where to show its steps."""
        self._started += 1
        if self._started > MAX_SUBAGENTS:
            raise MidfoldError(f"One question may start {MAX_SUBAGENTS} subagents, and no more.")
        async with self._running:
            name = self.conversations.open_child(self._parent).name
            self.emit(Subagent(name, task, "started"))
            yield name, lambda event: self.emit(Subagent(name, task, "working", event))

    def delegation(self, new_analyst: Callable[[str, OpenModel, TurnLimits], Ask]) -> Tool:
        description = "Give a long task to a subagent. It cannot see this conversation."
        return Tool("delegate", description, partial(self._delegate, new_analyst))

    async def _delegate(
        self, new_analyst: Callable[[str, OpenModel, TurnLimits], Ask], task: str
    ) -> str:
        async with self.start(task) as (name, show):
            try:
                answer = await new_analyst(name, self.model, self.limits)(task, show)
            except MidfoldError as error:
                self.usage[name] = self._spent(name)
                self.emit(Subagent(name, task, "failed"))
                raise MidfoldError(
                    f"This subagent failed, so its part is missing: {error}\n{pointer(name)}"
                ) from None
        self.usage.update({name: answer.usage, **answer.subagent_usage})
        self.emit(Subagent(name, task, "done"))
        return f"{shrink(answer.text, self.report_tokens)}\n{pointer(name)}"

    def _spent(self, name: str) -> Usage:
        """From its transcript, which a subagent leaves even when it fails."""
        spent = (
            Usage.of(reply.usage, len(reply.tool_calls))
            for reply in transcript.history(self.conversations.turns(name))
            if reply.kind == "response"
        )
        return sum(spent, Usage())


def _keep_plan(steps: str) -> str:
    """The call itself is the plan: the analyst pins the newest one."""
    if len(steps) > MAX_PLAN_CHARACTERS:
        raise MidfoldError(f"A plan has at most {MAX_PLAN_CHARACTERS} characters. Shorten it.")
    return "Noted."


PLAN = Tool(
    "plan",
    "For work of several steps: a short checklist, which stays in view until you replace it.",
    _keep_plan,
)
