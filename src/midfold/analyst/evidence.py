"""What an answer may rest on: all that code has told the model, and nothing that it made up."""

import re
from collections.abc import Collection, Iterable

from pydantic_ai.messages import ModelMessage, ToolReturnPart

from midfold.analyst import transcript
from midfold.analyst.answer import UNVERIFIED
from midfold.context.retrieval.recall import RECALL_TOOL

# Memory and subagents' transcripts store answers as they were shown, so there the mark is read.
_MARKED = re.compile(rf"(?<![\w.,%-])(?:\d[\d.,]* )?[\w.,%-]+{re.escape(UNVERIFIED)}")


def evidence(
    messages: Iterable[ModelMessage], notes: Iterable[str], doubted: Collection[str]
) -> str:
    """The engine's `notes` and `recall` quote earlier answers, and may cut a value from its mark.

    So what those answers had `doubted` counts only if a briefing or another tool has given it.
    """
    computed: list[str] = []
    quoted = list(notes)
    for part in transcript.parts(messages):
        if isinstance(part, ToolReturnPart) and part.outcome == "success":
            (quoted if part.tool_name == RECALL_TOOL.name else computed).append(str(part.content))
        elif isinstance(part, transcript.BriefingPart):
            computed.append(str(part.content))
    if doubted:
        value = rf"(?<![\w.,])(?:{'|'.join(map(re.escape, doubted))})(?!\w|[.,]\d)"
        quoted = [re.sub(value, "?", text) for text in quoted]
    texts = (_MARKED.sub("?", text) if UNVERIFIED in text else text for text in computed + quoted)
    return "\n".join(texts)
