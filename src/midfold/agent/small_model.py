"""Splits each step into choices that a small model can make.

Offered tools and an answer together, a 3B model calls a tool even when the answer is in front of
it, and then loses its way. So it is first asked whether the data holds the answer. If so, it
writes one from a prompt with no tools in it. If not, it chooses a call from a prompt with little
else in it. Tuned with benchmarks/questions.py.
"""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from midfold.agent import prompts

Request = tuple[list[ModelMessage], ModelSettings, ModelRequestParameters]

# Tags in its prompt lead it to write tags. Span text never starts a line, so plain words will do.
_OPENING, _CLOSING = re.compile(r'(?m)^<data about="(.*)">$'), re.compile(r"(?m)^</data>$")
_ORDER = re.compile(r"(?i)(?:please,? )?(\w+)\b[^?]*")


class SmallModel(WrapperModel):
    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        step = await self._step(messages, model_settings or {}, model_request_parameters)
        return await self.wrapped.request(*step)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: Any = None,
    ) -> AsyncIterator[StreamedResponse]:
        step = await self._step(messages, model_settings or {}, model_request_parameters)
        async with self.wrapped.request_stream(*step) as response:
            yield response

    async def _step(
        self, messages: list[ModelMessage], settings: ModelSettings, tools: ModelRequestParameters
    ) -> Request:
        prose = [ModelRequest([SystemPromptPart(prompts.ANSWERING)]), *_as_prose(messages)]
        if settings.get("tool_choice") != "none":
            if (name := _command(messages[-1].parts[-1])) in tools.tool_defs:
                return _last_exchange(messages), {**settings, "tool_choice": [name]}, tools
            if await self._needs_call(messages, prose):
                return _last_exchange(messages), {**settings, "tool_choice": "required"}, tools
        return prose, settings, ModelRequestParameters()

    async def _needs_call(self, messages: list[ModelMessage], prose: list[ModelMessage]) -> bool:
        if isinstance(last := messages[-1].parts[-1], ToolReturnPart):
            return last.outcome != "success"
        asked = [*prose, ModelRequest.user_text_prompt(prompts.IS_ENOUGH)]
        reply = await self.wrapped.request(asked, {"max_tokens": 1}, ModelRequestParameters())
        return (reply.text or "").strip().lower() == "no"


def _command(part: object) -> str:
    """The verb of an order, which may name a tool: "Remember that…", "Please delegate…"."""
    found = _ORDER.fullmatch(str(part.content)) if isinstance(part, UserPromptPart) else None
    return found[1].lower() if found else ""


def _as_prose(messages: list[ModelMessage]) -> Iterator[ModelMessage]:
    """Calls go, and their results are more data, followed by the question again."""
    question = ""
    for part in (part for message in messages for part in message.parts):
        match part:
            case TextPart():
                yield ModelResponse([part])
            case ToolReturnPart():
                data = f"Data from {part.tool_name}:\n{part.content}\nEnd of data."
                yield ModelRequest.user_text_prompt(f"{data}\n\n{question}")
            case UserPromptPart(content=str(text)) if text.startswith(
                ("<", "[")
            ):  # Data, or a note.
                text = _CLOSING.sub("End of data.", _OPENING.sub(r"Data about \1:", text))
                yield ModelRequest.user_text_prompt(text)
            case UserPromptPart(content=str(text)):
                question = f"Question: {text}"
                yield ModelRequest.user_text_prompt(question)


def _last_exchange(messages: list[ModelMessage]) -> list[ModelMessage]:
    """The turn in hand, after the answer before it, whose ids a follow-up may need."""
    for position in reversed(range(len(messages))):
        if isinstance(said := messages[position], ModelResponse) and not said.tool_calls:
            before = ModelRequest.user_text_prompt(f"Your last answer: {said.text}")
            return [before, *messages[position + 1 :]]
    return messages
