"""Reads a conversation's saved messages."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    RetryFeedbackPart,
    ToolReturnPart,
    UserPromptPart,
)

from midfold.adapters.pydantic_ai import chat_messages
from midfold.agent.conversations import Conversations, Turn
from midfold.agent.prompts import CORRECTION_OPENING, SUMMARY, data_opening

# Reports, recall and memory quote earlier answers. What was doubted there proves nothing.
_DOUBTED = re.compile(r"\d[\w.,%]{0,40}(?: \w+)? \[unverified\]")


def history(turns: Iterable[Turn]) -> list[ModelMessage]:
    saved = [message for turn in turns for message in turn.messages]
    return ModelMessagesTypeAdapter.validate_python(saved)


def to_json(messages: list[ModelMessage]) -> list[dict[str, Any]]:
    return list(ModelMessagesTypeAdapter.dump_python(messages, mode="json"))


def openai_messages(conversations: Conversations, name: str) -> list[dict[str, Any]]:
    """A saved conversation as OpenAI chat messages."""
    return chat_messages(history(conversations.turns(conversations.get(name).name)))


def pinned(messages: list[dict[str, Any]]) -> list[int]:
    """What folding must leave: the newest summary and plan, and the question's own data."""
    newest = {}
    for position, message in enumerate(messages):
        text = str(message["content"]) if message["role"] == "user" else ""
        if any(call["function"]["name"] == "plan" for call in message.get("tool_calls", ())):
            newest["plan"] = position
        if text.startswith(data_opening(SUMMARY)):
            newest["summary"] = position
        if text and not text.startswith("<"):
            newest.pop("data", None)
            if position and str(messages[position - 1]["content"]).startswith("<data "):
                newest["data"] = position - 1
    return sorted(set(newest.values()))


def without_drafts(messages: Iterable[ModelMessage]) -> list[ModelMessage]:
    """Replies that were sent back are of no use later, and a model would copy from them."""
    kept: list[ModelMessage] = []
    for message in messages:
        if kept and message.kind == "request" and any(map(_is_correction, message.parts)):
            kept.pop()
        else:
            kept.append(message)
    return kept


def _is_correction(part: object) -> bool:
    if isinstance(part, UserPromptPart):
        return str(part.content).startswith(CORRECTION_OPENING)
    return isinstance(part, RetryFeedbackPart)


def user_texts(messages: Iterable[ModelMessage]) -> Iterator[str]:
    """The questions, and the data that came with them."""
    for message in messages:
        for part in message.parts:
            if isinstance(part, UserPromptPart) and isinstance(part.content, str):
                yield part.content


def evidence(messages: Sequence[ModelMessage], shown: Iterable[str]) -> str:
    """What the model has been told, with the notes and memories that the engine has `shown`."""
    messages = without_drafts(messages)
    results = (
        str(part.content)
        for message in messages
        for part in message.parts
        if isinstance(part, ToolReturnPart) and part.outcome == "success"
    )
    return _DOUBTED.sub("", "\n".join([*user_texts(messages), *results, *shown]))
