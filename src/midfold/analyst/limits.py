"""What one turn may spend, and what stops a model that repeats a call or never answers."""

import json
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pydantic_ai import ModelRetry, RunContext, ToolFailed
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import UsageLimitExceeded
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.settings import ModelSettings

from midfold.analyst import prompts
from midfold.errors import BudgetTooSmall, MidfoldError
from midfold.models import OpenModel

MAX_REPEATS = 2
MAX_WORKERS = 256


@dataclass(frozen=True)
class TurnLimits:
    steps: int  # replies that call tools; after these, the model must answer
    tokens: int | None = None
    seconds: float | None = None

    def explain(self, error: Exception) -> MidfoldError | None:
        """Which limit was reached, if the error is of that kind."""
        match error:
            case TimeoutError() if self.seconds:
                return MidfoldError(f"There was no answer within {self.seconds:g} s.")
            case UsageLimitExceeded():
                return MidfoldError(f"The limit of {self.tokens:,} tokens was reached.")
            case BudgetTooSmall(needed=needed):
                return MidfoldError(
                    f"The window is too small: this request needs {needed:,} tokens, and room for "
                    f"the reply. Use a model, or a --window, of {needed * 5 // 4:,} or more."
                )
        return None


def subagent_limits(model: OpenModel) -> TurnLimits:
    return TurnLimits(
        model.profile.subagent_steps,
        _setting("MIDFOLD_SUBAGENT_TOKENS", model.profile.subagent_tokens),
        _setting("MIDFOLD_SUBAGENT_SECONDS", model.profile.subagent_seconds),
    )


def subagent_workers(model: OpenModel) -> int:
    """How many requests all subagents together may make at once."""
    return min(MAX_WORKERS, _setting("MIDFOLD_SUBAGENT_WORKERS", model.parallel))


def _setting(name: str, default: int) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not text.isdecimal() or not int(text):
        raise MidfoldError(f"{name} must be a whole number above 0, not {text!r}.")
    return int(text)


class StepLimiter(AbstractCapability[None]):
    """For one question. It also catches calls whose arguments cannot be read."""

    def __init__(self, max_steps: int) -> None:
        self._max_steps = max_steps
        self._steps = self._repeats = 0
        self._signatures: set[str] = set()

    @property
    def must_answer(self) -> bool:
        return self._steps >= self._max_steps

    def get_model_settings(self) -> Callable[[RunContext[None]], ModelSettings]:
        return lambda ctx: {"tool_choice": "none"} if self.must_answer else {}

    async def after_model_request(
        self, ctx: RunContext[None], *, response: ModelResponse, **_: Any
    ) -> ModelResponse:
        self._steps += bool(response.tool_calls)
        if self._steps > self._max_steps:
            what = "repeating one call" if self._repeats >= MAX_REPEATS else "calling tools"
            raise MidfoldError(
                f"The model kept {what} and gave no answer, so it was stopped after "
                f"{self._steps} steps. Ask a narrower question, or use another model."
            )
        return response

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
                self._max_steps = self._steps
            raise ToolFailed(self._with_notice(prompts.REPEATED_CALL))
        self._signatures.add(signature)
        return self._with_notice(await handler(args))

    def _with_notice(self, result: str) -> str:
        return result + prompts.LAST_STEP if self.must_answer else result
