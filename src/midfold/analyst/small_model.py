"""Splits each step into choices that a small model can make.

Offered tools and an answer together, a 3B model calls a tool even when the answer is in front of
it, and then loses its way. So it is first asked whether the data holds the answer. If so, it
writes one from a prompt with no tools in it. If not, it chooses a call from a prompt that has
examples and little else. Tuned with benchmarks/questions.py.
"""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import takewhile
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
from pydantic_ai.models import (
    CompletedStreamedResponse,
    Model,
    ModelRequestParameters,
    StreamedResponse,
)
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from midfold.adapters.pydantic_ai.reading import MarkedPart
from midfold.analyst import prompts, transcript
from midfold.analyst.briefing import LOOKUP, SUMMARY, Briefing
from midfold.analyst.transcript import BriefingPart, CorrectionPart
from midfold.analyst.worked_calls import worked_calls

Request = tuple[list[ModelMessage], ModelSettings, ModelRequestParameters]

# Added to the log-odds that the data is not enough. Left alone, it says yes to nearly anything.
DOUBT = 2
_SPECIALISTS = ("deep_search", "augment")
# The summary and SQL do what the other tools do, and each one offered is a chance to go wrong.
CHOICES = ("sql", "span", "recall", "search_memory", *_SPECIALISTS)

_VERBS = {"label": "augment", "classify": "augment"}
_ORDER = re.compile(r"(?i)(?:please,? )?(\w+)\b[^?]*")


class SmallModel(WrapperModel):
    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        settings = model_settings or {}
        call = await self._call(messages, settings, model_request_parameters)
        return call or await self.wrapped.request(*_answering(messages, settings))

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: Any = None,
    ) -> AsyncIterator[StreamedResponse]:
        settings, parameters = model_settings or {}, model_request_parameters
        if call := await self._call(messages, settings, parameters):
            yield CompletedStreamedResponse(call, model_request_parameters=parameters)
            return
        async with self.wrapped.request_stream(*_answering(messages, settings)) as response:
            yield response

    async def _call(
        self, messages: list[ModelMessage], settings: ModelSettings, tools: ModelRequestParameters
    ) -> ModelResponse | None:
        """The call that is needed before an answer, if any."""
        if settings.get("tool_choice") == "none":
            return None
        if (name := _command(messages[-1].parts[-1])) in tools.tool_defs:
            request = _choosing(messages, {**settings, "tool_choice": [name]}, tools, name)
        elif await self._needs_call(messages):
            request = _choosing(messages, {**settings, "tool_choice": "required"}, tools)
        else:
            return None
        reply = await self.wrapped.request(*request)
        # A server may ignore `tool_choice`. Text from a prompt without the data is no answer.
        return reply if reply.tool_calls else None

    async def _needs_call(self, messages: list[ModelMessage]) -> bool:
        if isinstance(last := messages[-1].parts[-1], ToolReturnPart):
            return last.outcome != "success"
        if isinstance(last, CorrectionPart):
            return False
        prose, _, _ = _answering(messages, {})
        asked = [*prose, ModelRequest.user_text_prompt(prompts.IS_ENOUGH)]
        settings: ModelSettings = {"max_tokens": 1, **leaning(self.wrapped, "No", DOUBT)}
        reply = await self.wrapped.request(asked, settings, ModelRequestParameters())
        return (reply.text or "").strip().lower() == "no"


def leaning(model: Model, word: str, log_odds: int) -> ModelSettings:
    """Only the model that runs in this process takes a word here. Servers want token ids."""
    return {} if model.base_url else {"logit_bias": {word: log_odds}}


def _answering(messages: list[ModelMessage], settings: ModelSettings) -> Request:
    prose = [ModelRequest([SystemPromptPart(prompts.ANSWERING)]), *_as_prose(messages)]
    settings = {**settings, "stop_sequences": [f"\n{prompts.END_OF_DATA}"]}
    return prose, settings, ModelRequestParameters()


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


def _command(part: object) -> str:
    """The verb of an order, which may name a tool: "Remember that…", "Please delegate…"."""
    found = _ORDER.fullmatch(_question(part))
    verb = found[1].lower() if found else ""
    return _VERBS.get(verb, verb)


def _question(part: object) -> str:
    return str(part.content) if isinstance(part, MarkedPart) and part.origin == "user" else ""


def _as_prose(messages: list[ModelMessage]) -> Iterator[ModelMessage]:
    """Calls go, and their results are more data, followed by the question again."""
    question, parts = "", transcript.parts(messages)
    for at, part in enumerate(parts):
        if isinstance(part, TextPart):
            yield ModelResponse([part])
        elif isinstance(part, ToolReturnPart):
            data = f"Data from {part.tool_name}, which was run to answer this:\n{part.content}"
            yield ModelRequest.user_text_prompt(f"{data}\n{prompts.END_OF_DATA}\n\n{question}")
        elif text := _question(part):
            question = f"Question: {text}"
            yield ModelRequest.user_text_prompt(question)
        elif isinstance(part, BriefingPart):
            text = str(part.content)
            # Beside a specialist's report, it would take a span of the lookup for a match.
            if any(map(_is_report, takewhile(_is_in_turn, parts[at + 1 :]))):
                others = (each for each in part.briefings if each.about != LOOKUP)
                text = min(text, transcript.rendered(others, in_words=True), key=len)  # if cut
            if text:
                yield ModelRequest.user_text_prompt(text)
        elif isinstance(part, UserPromptPart):  # The engine's note, or a correction.
            yield ModelRequest([part])


def _is_in_turn(part: object) -> bool:
    return not isinstance(part, TextPart | BriefingPart)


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
            elif isinstance(part, BriefingPart):
                kept = (_brief(each) for each in part.briefings if each.about != SUMMARY)
                if text := transcript.rendered(kept, in_words=True):
                    yield ModelRequest.user_text_prompt(text)
            else:
                yield from _as_prose([ModelRequest([part])])


def _brief(briefing: Briefing) -> Briefing:
    return replace(briefing, lines=briefing.lines[:1]) if briefing.about == LOOKUP else briefing
