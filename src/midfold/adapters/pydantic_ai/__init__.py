"""Midfold for pydantic-ai: `Agent(model, capabilities=[Midfold(Session(budget=8_000))])`."""

from __future__ import annotations

import copy
import re
from dataclasses import replace
from typing import Any

from midfold.adapters._fitting import Adapter, Fitter, Json, Request, missing_extra, parse_arguments
from midfold.context.retrieval.recall import RECALL_TOOL

try:
    from pydantic_ai import AgentRunResult, RunContext, Tool, ToolDefinition
    from pydantic_ai import messages as ai
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.exceptions import RetryModelRequest
    from pydantic_ai.models import ModelRequestContext
    from pydantic_ai.toolsets import FunctionToolset

    from midfold.adapters.pydantic_ai.reading import read_history, read_instructions, read_tools
    from midfold.adapters.pydantic_ai.writing import cache_point, write_view
except ImportError as error:
    raise missing_extra("pydantic-ai") from error

__all__ = ["Midfold"]

UUID7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}")


class Midfold(Adapter, AbstractCapability[Any]):
    """An `Adapter` whose `scope` gets the `RunContext`, and `pin` OpenAI chat messages."""

    _fitter: Fitter

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        # Last, so that whatever other capabilities add to a request is counted.
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> Midfold:
        run = copy.copy(self)
        key = self._run_key(ctx, ctx.conversation_id, has_made_up_id(ctx))
        run._fitter = self._start(key)
        return run

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        self._hold(self._fitter)
        return result

    def get_toolset(self) -> FunctionToolset[Any]:
        def recall(**arguments: Any) -> str:
            return self._fitter.recall(arguments)

        tool = Tool.from_schema(recall, *RECALL_TOOL)
        return FunctionToolset([tool], id="midfold")

    async def before_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ai.ToolCallPart,
        tool_def: ToolDefinition,
        args: str | Json,
    ) -> str | Json:
        if tool_def.name == RECALL_TOOL.name and isinstance(args, str):
            return parse_arguments(args)
        return args

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        history = request_context.messages
        readings = read_history(history, self._fitter.conversions)
        entries = [entry for reading in readings for entry in reading.entries]
        parameters = request_context.model_request_parameters
        request = Request(
            [entry.chat for entry in entries],
            list(read_tools(parameters)),
            read_instructions(readings, parameters),
        )
        view = await self._fitter.afit(request)
        messages = write_view(view, entries, readings, history, cache_point(request_context))
        return replace(request_context, messages=messages)

    async def after_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        response: ai.ModelResponse,
    ) -> ai.ModelResponse:
        self._fitter.observe(response.usage.input_tokens)
        return response

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ai.ModelResponse:
        if self._fitter.session.overflowed(error):
            raise RetryModelRequest from error
        raise error


def has_made_up_id(ctx: RunContext[Any]) -> bool:
    """pydantic-ai makes a missing id just after the run's own. Both are UUID7s, sorted by time."""
    id, run_id = ctx.conversation_id or "", ctx.run_id or ""
    if not UUID7.fullmatch(id) or any(message.conversation_id == id for message in ctx.messages):
        return False
    return id > run_id or not UUID7.fullmatch(run_id)
