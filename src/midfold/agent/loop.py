"""One question's trip through pydantic-ai's agent loop, with the guards around it."""

import asyncio
from collections.abc import AsyncIterable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pydantic_ai
from pydantic_ai import Agent, RunContext, RunUsage, UsageLimits
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ModelAPIError, UnexpectedModelBehavior, UsageLimitExceeded
from pydantic_ai.messages import (
    FunctionToolCallEvent,
    FunctionToolResultEvent,
    ModelMessage,
    ModelRequest,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)
from pydantic_ai.settings import ModelSettings

from midfold.agent import prompts
from midfold.agent.answer import Answer, Usage
from midfold.agent.events import Listener, Rejected, Text, ToolCalled, ToolReturned
from midfold.agent.guard import Guard
from midfold.agent.masking_model import MaskingModel
from midfold.agent.models import OpenModel, explain_failure
from midfold.agent.small_model import SmallModel
from midfold.agent.tools import Tool
from midfold.agent.turn import Limits
from midfold.errors import BudgetTooSmall, MidfoldError


@dataclass
class Loop:
    model: OpenModel
    tools: Sequence[Tool]
    capabilities: Sequence[AbstractCapability[None]]
    limits: Limits
    check: Callable[[str, list[ModelMessage]], Answer]
    emit: Listener
    save: Callable[[list[ModelMessage]], None]  # is given the turn's messages, as they grow
    stream: bool

    def __post_init__(self) -> None:
        self._usage = RunUsage()
        self._messages: list[ModelMessage] = []
        self._tool_calls = 0
        self._guard = Guard(self.limits.steps)

    @property
    def usage(self) -> Usage:
        used = self._usage
        return Usage(used.requests, self._tool_calls, used.input_tokens, used.output_tokens)

    async def run(self, history: list[ModelMessage], request: ModelRequest) -> Answer:
        """An answer that fails its check goes back to the model once."""
        seconds = self.limits.seconds
        deadline = seconds and asyncio.get_running_loop().time() + seconds
        answer = await self._attempt(history, request, deadline)
        if answer.unverified:
            self.emit(Rejected(answer.unverified))
            first = list(self._messages)
            correction = ModelRequest.user_text_prompt(prompts.correction(answer.unverified))
            try:
                answer = await self._attempt(history, correction, deadline)
            except MidfoldError:
                self.save(first)  # A marked answer is better than none.
        return replace(answer, usage=self.usage)

    async def _attempt(
        self, history: list[ModelMessage], request: ModelRequest, deadline: float | None
    ) -> Answer:
        self._messages.append(request)
        try:
            async with asyncio.timeout_at(deadline):
                text = await self._reply(history)
        except Exception as error:
            if failure := self._explained(error):
                raise failure from error
            raise
        return await asyncio.to_thread(self.check, text.strip(), history + self._messages)

    def _explained(self, error: Exception) -> MidfoldError | None:
        match error:
            case TimeoutError() if self.limits.seconds:
                return MidfoldError(f"There was no answer within {self.limits.seconds:g} s.")
            case UsageLimitExceeded():
                return MidfoldError(f"The limit of {self.limits.tokens:,} tokens was reached.")
            case BudgetTooSmall(needed=needed):
                return MidfoldError(
                    f"The window is too small: this request needs {needed:,} tokens, and room for "
                    f"the reply. Use a model, or a --window, of {needed * 5 // 4:,} or more."
                )
        return explain_failure(error, self.model)

    async def _reply(self, history: list[ModelMessage]) -> str:
        try:
            return await self._iterate(history)
        except (ModelAPIError, UnexpectedModelBehavior) as error:
            is_refused = getattr(error, "status_code", None) in (400, 422, 501)
            if not (self.stream and (is_refused or "stream" in str(error).lower())):
                raise
        self.stream = False  # Some servers cannot, or not with tools.
        return await self._iterate(history)

    async def _iterate(self, history: list[ModelMessage]) -> str:
        messages = self._messages
        async with self._agent().iter(
            message_history=history + messages,
            usage=self._usage,
            usage_limits=UsageLimits(request_limit=None, total_tokens_limit=self.limits.tokens),
        ) as run:
            async for node in run:
                if Agent.is_model_request_node(node):
                    if messages[-1].kind == "response":
                        messages.append(node.request)
                    self.save(messages)
                    if self.stream:
                        async with node.stream(run.ctx) as events:
                            await self._show(events)
                elif Agent.is_call_tools_node(node):
                    messages.append(node.model_response)
                    self._guard.count(node.model_response)
                    async with node.stream(run.ctx) as events:
                        await self._show(events)
        assert run.result
        self.save(messages)
        return run.result.output

    def _agent(self) -> Agent[None, str]:
        return Agent(
            (MaskingModel if self.model.is_hosted else SmallModel)(self.model.model),
            name="analyst",
            instructions=prompts.INSTRUCTIONS,
            tools=[_offered(tool) for tool in self.tools],
            capabilities=[self._guard, *self.capabilities],
            model_settings=self._settings,
            retries={"tools": self.limits.steps + 1},
        )

    def _settings(self, context: RunContext[None]) -> ModelSettings:
        if self._guard.must_answer:
            return {**self.model.settings, "tool_choice": "none"}
        return self.model.settings

    async def _show(self, events: AsyncIterable[object]) -> None:
        async for event in events:
            match event:
                case PartStartEvent(part=TextPart(content=text)) if text:
                    self.emit(Text(text))
                case PartDeltaEvent(delta=TextPartDelta(content_delta=text)) if text:
                    self.emit(Text(text))
                case FunctionToolCallEvent(part=call):
                    self._tool_calls += 1
                    self.emit(ToolCalled(call.tool_call_id, call.tool_name, call.args_as_dict()))
                case FunctionToolResultEvent(part=part):
                    text, failed = str(part.content), part.outcome != "success"
                    self.emit(ToolReturned(part.tool_call_id, part.tool_name, text, failed))


def _offered(tool: Tool) -> pydantic_ai.Tool[None]:
    async def call(**arguments: Any) -> str:
        result = await tool.call(arguments)
        if result.is_error:
            raise pydantic_ai.ToolFailed(result.text)
        return result.text

    return pydantic_ai.Tool.from_schema(call, tool.name, tool.description, tool.parameters)
