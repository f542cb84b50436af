"""A turn in progress. It is shown and saved as it goes, so a crash loses only the step in hand."""

from collections.abc import AsyncIterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, Self

from pydantic_ai import RunUsage
from pydantic_ai import messages as ai

from midfold import View
from midfold.analyst import events, prompts, transcript
from midfold.analyst.answer import Answer, Usage
from midfold.analyst.conversations import Conversations, Turn


class RunningTurn:
    def __init__(
        self,
        conversations: Conversations,
        name: str,
        question: str,
        on_event: events.Listener,
        in_words: bool,
    ) -> None:
        self._conversations, self._name, self._on_event = conversations, name, on_event
        self._turn = Turn(question)  # as last saved
        self._events: list[dict[str, Any]] = []
        self._tool_calls = 0
        self._draft = ""
        self.question = question
        self.earlier = conversations.turns(name)  # Another process may have taken the last turn.
        self.history = transcript.history(self.earlier, in_words)
        self.messages: list[ai.ModelMessage] = []  # this turn's, with drafts that were sent back
        self.notes: set[str] = set()  # what the engine itself put in a view
        self.usage = RunUsage()
        self.subagent_usage: dict[str, Usage] = {}

    def __enter__(self) -> Self:
        self._write()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error and self._draft:  # For the user to read. It is no part of the history.
            self._events.append(events.as_json(events.Text(self._draft)))
        if isinstance(error, Exception):
            saved = self._turn.messages  # If the model never replied, the user will ask again.
            self._write(status="failed", error=str(error), messages=saved if saved[1:] else [])
        elif error:
            self._write(status="stopped")

    def emit(self, event: events.Event) -> None:
        inner = event.event if isinstance(event, events.Subagent) else event
        if isinstance(event, events.Fitted):  # The last view stands for the turn.
            self._events = [each for each in self._events if each["type"] != "Fitted"]
        if not isinstance(inner, events.Passing):
            self._events.append(events.as_json(event))
            self._draft = ""
        elif isinstance(event, events.Text):
            self._draft += event.text
        self._on_event(event)

    async def relay(self, stream: AsyncIterable[object]) -> None:
        """Emits pydantic-ai's events as ours."""
        async for event in stream:
            match event:
                case ai.PartStartEvent(part=ai.TextPart(content=text)) if text:
                    self.emit(events.Text(text))
                case ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text)) if text:
                    self.emit(events.Text(text))
                case ai.FunctionToolCallEvent(part=it):
                    self._tool_calls += 1
                    self.emit(events.ToolCalled(it.tool_call_id, it.tool_name, it.args_as_dict()))
                case ai.FunctionToolResultEvent(part=part):
                    text, failed = str(part.content), part.outcome != "success"
                    self.emit(events.ToolReturned(part.tool_call_id, part.tool_name, text, failed))

    def saw(self, view: View) -> None:
        pairs = zip(view.messages, view.sources, strict=True)
        self.notes.update(str(message["content"]) for message, source in pairs if source is None)
        parts, folds = dict(view.parts), tuple(_folds(view))
        self.emit(events.Fitted(view.tokens, view.budget, view.history_tokens, parts, folds))

    def save(self, **changes: Any) -> None:
        """Call it only when no tool call is waiting for its result."""
        kept = transcript.without_drafts(self.messages)
        self._write(messages=transcript.to_json(kept), **changes)

    def finish(self, answer: Answer) -> Answer:
        if answer.cut_off:  # Out of the history, and so out of memory.
            self.messages[-1] = ai.ModelResponse([ai.TextPart(prompts.CUT_OFF)])
        elif answer.unverified:  # The marks stay with it, in the history and so in memory.
            self.messages[-1] = ai.ModelResponse([ai.TextPart(answer.text)])
        usage = Usage.of(self.usage, self._tool_calls)
        answer = replace(answer, usage=usage, subagent_usage=self.subagent_usage)
        self.save(status="answered", answer=answer)
        return answer

    def _write(self, **changes: Any) -> None:
        self._turn = replace(self._turn, events=self._events, **changes)
        self._conversations.save(self._name, self._turn)


def _folds(view: View) -> Iterator[events.FoldedRange]:
    """Messages with a line in the note and those without are all folded, and lie together."""

    def treatment(action: str) -> str:
        return "folded" if action == "noted" else action

    for action, group in groupby(view.decisions, lambda decision: treatment(decision.action)):
        if action != "whole":
            run = list(group)
            tokens = sum(decision.full_tokens for decision in run)
            reason = next((each for each in run if each.action == action), run[0]).reason
            yield events.FoldedRange(run[0].ref, run[-1].ref, len(run), action, tokens, reason)
