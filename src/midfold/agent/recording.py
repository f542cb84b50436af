"""Saves a turn as it goes, so that a crash loses at most the step in hand."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, Self

from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart

from midfold import View
from midfold.agent import transcript
from midfold.agent.answer import Answer
from midfold.agent.conversations import Conversations, Turn
from midfold.agent.events import Event, Fitted, Fold, Listener, Subagent, Text, as_json


class Recording:
    def __init__(
        self, conversations: Conversations, name: str, question: str, on_event: Listener
    ) -> None:
        self._conversations = conversations
        self._name = name
        self._on_event = on_event
        self._turn = Turn(question)
        self._events: list[dict[str, Any]] = []
        self.messages: list[ModelMessage] = []
        self.shown: set[str] = set()  # what the engine itself put in a view

    def __enter__(self) -> Self:
        self._write()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception):
            if len(self.messages) == 1:
                self.messages = []  # The model never replied, and the user will ask again.
            self._write(status="failed", error=str(error))
        elif error:
            self._write(status="stopped")

    def emit(self, event: Event) -> None:
        inner = event.event if isinstance(event, Subagent) else event
        if isinstance(event, Fitted):  # The last view stands for the turn.
            self._events = [each for each in self._events if each["type"] != "Fitted"]
        if not isinstance(inner, Text):
            self._events.append(as_json(event))
        self._on_event(event)

    def saw(self, view: View) -> None:
        pairs = zip(view.messages, view.sources, strict=True)
        self.shown.update(str(message["content"]) for message, source in pairs if source is None)
        folds = tuple(_folds(view))
        self.emit(Fitted(view.tokens, view.budget, view.history_tokens, dict(view.parts), folds))

    def save(self, messages: list[ModelMessage]) -> None:
        self.messages = transcript.without_drafts(messages)
        self._write()

    def finish(self, answer: Answer) -> None:
        if answer.unverified:  # The marks stay with it, in the history and so in memory.
            self.messages[-1] = ModelResponse([TextPart(answer.text)])
        self._write(status="answered", answer=answer)

    def _write(self, **changes: Any) -> None:
        messages = transcript.to_json(self.messages)
        turn = replace(self._turn, events=self._events, messages=messages, **changes)
        self._conversations.save(self._name, turn)


def _folds(view: View) -> Iterator[Fold]:
    """Messages with a line in the note and those without are all folded, and lie together."""

    def treatment(action: str) -> str:
        return "folded" if action == "noted" else action

    for action, group in groupby(view.decisions, lambda decision: treatment(decision.action)):
        if action != "whole":
            run = list(group)
            tokens = sum(decision.full_tokens for decision in run)
            reason = next((each for each in run if each.action == action), run[0]).reason
            yield Fold(run[0].ref, run[-1].ref, len(run), action, tokens, reason)
