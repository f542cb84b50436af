"""A conversation's messages, and the parts of them that the analyst wrote in the user's role."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    RetryFeedbackPart,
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


def request(briefings: Sequence[Briefing], question: str, in_words: bool) -> ModelRequest:
    data = [BriefingPart(rendered(briefings, in_words), briefings)] if briefings else []
    return ModelRequest([*data, MarkedPart(question)])


def rendered(briefings: Iterable[Briefing], in_words: bool) -> str:
    return "\n".join(prompts.data(each.about, each.text, in_words) for each in briefings)


def parts(messages: Iterable[ModelMessage]) -> list[Any]:
    return [part for message in messages for part in message.parts]


def newest_summary(messages: Iterable[ModelMessage]) -> BriefingPart | None:
    """A summary is the first briefing of its part."""
    given = (part for part in reversed(parts(messages)) if isinstance(part, BriefingPart))
    return next((part for part in given if part.briefings[0].about == SUMMARY), None)


def history(turns: Iterable[Turn], in_words: bool = False) -> list[ModelMessage]:
    return [message for turn in turns for message in _messages(turn, in_words)]


def _messages(turn: Turn, in_words: bool) -> list[ModelMessage]:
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
        messages[0] = request(briefings, str(asked.content), in_words)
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
