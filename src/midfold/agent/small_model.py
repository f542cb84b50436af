"""Splits each step into choices that a small model can make.

Offered tools and an answer together, a 3B model calls a tool even when the answer is in front of
it, and then loses its way. So it is first asked whether the data holds the answer. If so, it
writes one from a prompt with no tools in it. If not, it chooses a call from a prompt that has
examples and little else. Tuned with benchmarks/questions.py.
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
from midfold.agent.worked_calls import worked_calls

Request = tuple[list[ModelMessage], ModelSettings, ModelRequestParameters]

# Added to the log-odds that the data is not enough. Left alone, it says yes to nearly anything.
DOUBT = 2
_SPECIALISTS = ("deep_search", "augment")
# The summary and SQL do what the other tools do, and each one offered is a chance to go wrong.
CHOICES = ("sql", "span", "recall", "search_memory", *_SPECIALISTS)

# Tags in its prompt lead it to write tags. Span text never starts a line, so plain words will do.
_OPENING, _CLOSING = re.compile(r'(?m)^<data about="(.*)">$'), re.compile(r"(?m)^</data>$")
_VERBS = {"label": "augment", "classify": "augment"}
_SUMMARY = re.compile(rf"(?ms)^{prompts.data_opening(prompts.SUMMARY)}.*?^</data>$\n?")
_LOOKUP = re.compile(rf"(?ms)^({prompts.data_opening(prompts.LOOKUP)}[^\n]*\n).*?^</data>$")
_DATA_OR_NOTE = ("<", "[")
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
                return _choosing(messages, {**settings, "tool_choice": [name]}, tools, name)
            if await self._needs_call(messages, prose):
                return _choosing(messages, {**settings, "tool_choice": "required"}, tools)
        return prose, {**settings, "stop_sequences": ["\nEnd of data."]}, ModelRequestParameters()

    async def _needs_call(self, messages: list[ModelMessage], prose: list[ModelMessage]) -> bool:
        if isinstance(last := messages[-1].parts[-1], ToolReturnPart):
            return last.outcome != "success"
        if _text(last).startswith(prompts.CORRECTION_OPENING):
            return False
        asked = [*prose, ModelRequest.user_text_prompt(prompts.IS_ENOUGH)]
        settings: ModelSettings = {"max_tokens": 1, "logit_bias": {"No": DOUBT}}
        reply = await self.wrapped.request(asked, settings, ModelRequestParameters())
        return (reply.text or "").strip().lower() == "no"


def _choosing(
    messages: list[ModelMessage],
    settings: ModelSettings,
    tools: ModelRequestParameters,
    ordered: str = "",
) -> Request:
    offered = [t for t in tools.function_tools if t.name in CHOICES or t.name == ordered]
    opening = ModelRequest([SystemPromptPart(prompts.CHOOSING)])
    examples = worked_calls([tool.name for tool in offered])
    parameters = ModelRequestParameters(function_tools=offered)
    return [opening, *examples, *_last_exchange(messages)], settings, parameters


def _text(part: object) -> str:
    return str(part.content) if isinstance(part, UserPromptPart) else ""


def _command(part: object) -> str:
    """The verb of an order, which may name a tool: "Remember that…", "Please delegate…"."""
    verb = found[1].lower() if (found := _ORDER.fullmatch(_text(part))) else ""
    return _VERBS.get(verb, verb)


def _as_prose(messages: list[ModelMessage]) -> Iterator[ModelMessage]:
    """Calls go, and their results are more data, followed by the question again."""
    question = ""
    for part in _without_outdone_lookups(messages):
        match part:
            case TextPart():
                yield ModelResponse([part])
            case ToolReturnPart(tool_name=tool, content=content):
                data = f"Data from {tool}, which was run to answer this:\n{content}\nEnd of data."
                yield ModelRequest.user_text_prompt(f"{data}\n\n{question}")
            case UserPromptPart(content=str(text)) if text.startswith(_DATA_OR_NOTE):
                text = _CLOSING.sub("End of data.", _OPENING.sub(r"Data about \1:", text))
                yield ModelRequest.user_text_prompt(text)
            case UserPromptPart(content=str(text)) if text:
                question = f"Question: {text}"
                yield ModelRequest.user_text_prompt(question)


def _without_outdone_lookups(messages: list[ModelMessage]) -> list[object]:
    """Beside a specialist's report, it would take a span of the lookup for a match."""
    parts: list[object] = [part for message in messages for part in message.parts]
    lookup = None
    for at, part in enumerate(parts):
        if _LOOKUP.search(_text(part)):
            lookup = at
        elif isinstance(part, TextPart):
            lookup = None
        elif lookup is not None and _is_report(part):
            parts[lookup] = UserPromptPart(_LOOKUP.sub("", _text(parts[lookup])).strip())
    return parts


def _is_report(part: object) -> bool:
    is_result = isinstance(part, ToolReturnPart) and part.outcome == "success"
    return is_result and getattr(part, "tool_name", "") in _SPECIALISTS


def _last_exchange(messages: list[ModelMessage]) -> Iterator[ModelMessage]:
    """The turn in hand, after the answer before it, whose ids a follow-up may need.

    Of the data, only the lookup's first line stays. It says which column holds what was named.
    """
    start = 0
    for position, said in enumerate(messages):
        if isinstance(said, ModelResponse) and not said.tool_calls:
            start = position + 1
    if start and isinstance(answer := messages[start - 1], ModelResponse):
        yield ModelRequest.user_text_prompt(f"Your last answer: {answer.text}")
    for message in messages[start:]:
        if isinstance(message, ModelResponse):
            yield message
            continue
        for part in message.parts:
            if not isinstance(part, UserPromptPart):
                yield ModelRequest([part])
            elif text := _LOOKUP.sub(r"\1</data>", _SUMMARY.sub("", _text(part))):
                yield from _as_prose([ModelRequest.user_text_prompt(text)])
