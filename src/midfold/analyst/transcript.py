"""A conversation's messages, and the parts of them that the analyst wrote in the user's role."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    RetryFeedbackPart,
    ToolReturnPart,
    UserPromptPart,
)

from midfold.adapters.pydantic_ai.reading import MarkedPart, chat_messages
from midfold.analyst import prompts
from midfold.analyst.briefing import SUMMARY, Briefing
from midfold.analyst.conversations import Conversations, Turn
from midfold.formats.origin import ORIGIN_KEY


@dataclass(repr=False)
class BriefingPart(MarkedPart):
    """The facts that go before a question."""

    origin = "engine"  # Memory has no use for what can be computed again.
    briefings: Sequence[Briefing] = ()


class CorrectionPart(MarkedPart):
    """Sends back an answer that failed its check."""

    origin = "engine"


def request(briefings: Sequence[Briefing], question: str) -> ModelRequest:
    data = [BriefingPart(tagged(briefings), briefings)] if briefings else []
    return ModelRequest([*data, MarkedPart(question)])


def tagged(briefings: Iterable[Briefing]) -> str:
    return "\n".join(prompts.data(each.about, each.text) for each in briefings)


def parts(messages: Iterable[ModelMessage]) -> list[Any]:
    return [part for message in messages for part in message.parts]


def newest_summary(messages: Iterable[ModelMessage]) -> BriefingPart | None:
    """A summary is the first briefing of its part."""
    given = (part for part in reversed(parts(messages)) if isinstance(part, BriefingPart))
    return next((part for part in given if part.briefings[0].about == SUMMARY), None)


def history(turns: Iterable[Turn]) -> list[ModelMessage]:
    return [message for turn in turns for message in _messages(turn)]


def _messages(turn: Turn) -> list[ModelMessage]:
    """JSON keeps only a part's text. The turn's events say what its briefings were."""
    messages = ModelMessagesTypeAdapter.validate_python(turn.messages)
    briefings = [
        Briefing(
            it["subject"], tuple(it["text"].split("\n")), tuple(it.get("counts") or ()) or None
        )
        for it in turn.events
        if it["type"] == "Briefed"
    ]
    if messages and isinstance(asked := messages[0].parts[-1], UserPromptPart):
        messages[0] = request(briefings, str(asked.content))
    return messages


def to_json(messages: list[ModelMessage]) -> list[dict[str, Any]]:
    return list(ModelMessagesTypeAdapter.dump_python(messages, mode="json"))


def openai_messages(conversations: Conversations, name: str) -> list[dict[str, Any]]:
    """A saved conversation as OpenAI chat messages."""
    messages = chat_messages(history(conversations.turns(conversations.get(name).name)))
    return [{key: each[key] for key in each if key != ORIGIN_KEY} for each in messages]


def without_drafts(messages: Iterable[ModelMessage]) -> list[ModelMessage]:
    """Replies that were sent back are of no use later, and a model would copy from them."""
    kept: list[ModelMessage] = []
    for message in messages:
        if kept and any(isinstance(it, CorrectionPart | RetryFeedbackPart) for it in message.parts):
            kept.pop()
        else:
            kept.append(message)
    return kept


def computed(messages: Iterable[ModelMessage]) -> Iterator[str]:
    """What code has told the model: briefings and the results of tools."""
    for part in parts(messages):
        is_result = isinstance(part, ToolReturnPart) and part.outcome == "success"
        if is_result or isinstance(part, BriefingPart):
            yield str(part.content)
