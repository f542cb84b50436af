"""Questions with the call that each needs. A small model learns little from a description."""

from collections.abc import Collection, Iterator
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
)

# The SQL must hold in the dialect of every span store.
_CALLS: list[tuple[str, str, dict[str, Any]]] = [
    (
        "How many cart spans took over 2 s?",
        "sql",
        {
            "query": "SELECT count(*) AS spans_over_2_s FROM spans "
            "WHERE service = 'cart' AND duration_ns > 2 * 1e9"
        },
    ),
    (
        "In which LLM replies was the bot rude?",
        "deep_search",
        {"question": "Is the bot rude?", "where": "kind = 'llm'", "read": "output"},
    ),
    (
        "Which tool call of under 30 ms began last?",
        "sql",
        {
            "query": "SELECT span_id, name, duration_ns FROM spans "
            "WHERE kind = 'tool' AND duration_ns < 30 * 1e6 ORDER BY start_ns DESC LIMIT 1"
        },
    ),
    (
        "Tag each LLM prompt as German or French.",
        "augment",
        {
            "name": "language",
            "instruction": "Which language is this?",
            "where": "kind = 'llm'",
            "read": "input",
            "choices": "German, French",
        },
    ),
    (
        "Which model has the lowest average duration?",
        "sql",
        {
            "query": "SELECT model, avg(duration_ns) AS average_duration_ns FROM spans "
            "GROUP BY model ORDER BY 2 LIMIT 3"
        },
    ),
]


def worked_calls(tools: Collection[str]) -> Iterator[ModelMessage]:
    for number, (question, tool, arguments) in enumerate(_CALLS):
        if tool in tools:
            yield ModelRequest.user_text_prompt(f"Question: {question}")
            yield ModelResponse([ToolCallPart(tool, arguments, f"example_{number}")])
            yield ModelRequest([ToolReturnPart(tool, "Done.", f"example_{number}")])
