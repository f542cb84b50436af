"""Stops a model that repeats a call or never answers, and catches calls that cannot be run."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic_ai import ModelRetry, RunContext, ToolFailed
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelResponse, ToolCallPart

from midfold.agent import prompts
from midfold.errors import MidfoldError

MAX_REPEATS = 2


class Guard(AbstractCapability[None]):
    """For one question. A step is a reply that calls tools."""

    def __init__(self, most_steps: int) -> None:
        self._most_steps = most_steps
        self._steps = self._repeats = 0
        self._signatures: set[str] = set()

    @property
    def must_answer(self) -> bool:
        return self._steps >= self._most_steps

    def count(self, response: ModelResponse) -> None:
        self._steps += bool(response.tool_calls)
        if self._steps > self._most_steps:
            what = "repeating one call" if self._repeats >= MAX_REPEATS else "calling tools"
            raise MidfoldError(
                f"The model kept {what} and gave no answer, so it was stopped after "
                f"{self._steps} steps. Ask a narrower question, or use another model."
            )

    async def before_tool_validate(
        self, ctx: RunContext[None], *, call: ToolCallPart, args: Any, **_: Any
    ) -> Any:
        try:
            return call.args_as_dict(raise_if_invalid=True)
        except (ValueError, AssertionError):
            raise ModelRetry(
                f"The arguments of {call.tool_name} must be one JSON object."
            ) from None

    async def wrap_tool_execute(
        self,
        ctx: RunContext[None],
        *,
        call: ToolCallPart,
        args: Any,
        handler: Callable[[Any], Awaitable[Any]],
        **_: Any,
    ) -> Any:
        signature = json.dumps([call.tool_name, args], sort_keys=True)
        if signature in self._signatures:
            self._repeats += 1
            if self._repeats >= MAX_REPEATS:
                self._most_steps = self._steps
            raise ToolFailed(self._with_notice(prompts.REPEATED_CALL))
        self._signatures.add(signature)
        return self._with_notice(await handler(args))

    def _with_notice(self, result: str) -> str:
        return result + prompts.LAST_STEP if self.must_answer else result
