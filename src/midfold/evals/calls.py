"""Tool calls and tool schemas, in each of the message formats."""

import json
from collections.abc import Iterator
from typing import Any

from midfold.context.retrieval.recall import RECALL_TOOL
from midfold.evals.probes import Json
from midfold.formats.message import Call


def is_recall(call: Call) -> bool:
    return call.name == RECALL_TOOL.name


def arguments_of(call: Call) -> Json:
    """Free text, which some tools take, is one argument."""
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        arguments = call.arguments
    return arguments if isinstance(arguments, dict) else {"input": arguments}


def function_of(tool: Json) -> Json:
    """The part of a schema that holds its name. A provider's built-in tools have none."""
    return tool["function"] if isinstance(tool.get("function"), dict) else tool


def leaves(value: Any) -> Iterator[str]:
    """The strings and numbers in a JSON value."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += reversed(value.values() if isinstance(value, dict) else value)
        elif value is not None and not isinstance(value, bool):
            yield str(value)


def exchange(format: str, call: Call, result: str) -> list[Json]:
    """A call and its result, as messages."""
    call_id, arguments = call.id, arguments_of(call)
    function = {"name": call.name, "arguments": json.dumps(arguments, ensure_ascii=False)}
    match format:
        case "anthropic":
            use = {"type": "tool_use", "id": call_id, "name": call.name, "input": arguments}
            block = {"type": "tool_result", "tool_use_id": call_id, "content": result}
            return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [block]}]
        case "openai-responses":
            return [
                {"type": "function_call", "call_id": call_id, **function},
                {"type": "function_call_output", "call_id": call_id, "output": result},
            ]
        case _:
            calls = [{"id": call_id, "type": "function", "function": function}]
            return [
                {"role": "assistant", "content": None, "tool_calls": calls},
                {"role": "tool", "tool_call_id": call_id, "content": result},
            ]
