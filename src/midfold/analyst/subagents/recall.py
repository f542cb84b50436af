"""Extends `recall` to the transcripts of a conversation's subagents: `s2` is the second one's."""

import asyncio
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ToolCallPart, ToolReturnPart

from midfold.analyst import transcript
from midfold.analyst.conversations import Conversations
from midfold.analyst.subagents.batching import pieces
from midfold.context.retrieval.index import Index
from midfold.context.retrieval.recall import page
from midfold.text.terms import keywords

EXCERPT_TOKENS = 100
MAX_EXCERPTS = 3
_REF = re.compile(r"s(\d{1,9})")


def pointer(name: str) -> str:
    return f'[Its transcript: recall ref="{_ref(name)}"]'


def _ref(name: str) -> str:
    return f"s{name.rpartition('/')[2]}"


@dataclass
class SubagentRecall(AbstractCapability[None]):
    conversations: Conversations
    parent: str
    max_tokens: int
    mask: Callable[[str], str]

    async def after_tool_execute(
        self, ctx: RunContext[None], *, call: ToolCallPart, args: Any, result: Any, **_: Any
    ) -> Any:
        if call.tool_name != "recall":
            return result
        if found := _REF.fullmatch(str(args.get("ref")).strip().lower()):
            return await asyncio.to_thread(self._page, int(found[1]), args.get("offset"))
        if args.get("query") and not args.get("ref"):
            excerpts = await asyncio.to_thread(self._search, str(args["query"]))
            return "\n".join([result, *excerpts])
        return result

    def _page(self, number: int, offset: object) -> str:
        if text := self.mask("\n\n".join(self._texts(f"{self.parent}/{number}"))):
            return page(f"s{number}", text, f'ref="s{number}"', offset, self.max_tokens)
        return f"There is no subagent s{number}."

    def _search(self, query: str) -> list[str]:
        index, lines = Index(), []
        for child in self.conversations.all(parent=self.parent):
            for line in dict.fromkeys(self.mask("\n".join(self._texts(child.name))).splitlines()):
                for piece, _ in pieces(line, EXCERPT_TOKENS):
                    index.add(piece)
                    lines.append(f"{_ref(child.name)}: {piece}")
        terms = keywords(query)
        terms += [whole for term in terms for whole in index.completions(term)]
        best = [lines[at] for at in index.best(terms, lambda _: True, MAX_EXCERPTS)]
        return ["In subagents' transcripts:", *best] if best else []

    def _texts(self, name: str) -> Iterator[str]:
        """The task, each call and its result, and the report."""
        for turn in self.conversations.turns(name)[:1]:
            yield f"Task: {turn.question}"
            for part in transcript.parts(transcript.history([turn])):
                if isinstance(part, ToolCallPart):
                    yield f"Called {part.tool_name}({part.args_as_json_str()})"
                elif isinstance(part, ToolReturnPart):
                    yield part.model_response_str()
            yield f"Report: {turn.answer.text if turn.answer else turn.error or turn.status}"
