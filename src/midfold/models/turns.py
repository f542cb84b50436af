"""How a local model takes a turn: what it is told, the grammar that holds it, and its reply.

A small model left free calls tools in prose, or invents them. So a grammar holds each turn to
one valid call, or to an answer with no call in it.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequestPart,
    ModelResponsePart,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.tools import ToolDefinition

_OPEN, _CLOSE = '<tool_call>\n{"name": "%s", "arguments": ', "}\n</tool_call>"
_CALL = re.compile(r'<tool_call>\n\{"name": "([^"]+)", "arguments": (.*)', re.DOTALL)
# Spaced as json.dumps does, so that history is rendered as it was generated and the cache hits.
_SPACING = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_TOOLS = "### Tools\n\nIf you need one of these, reply with one <tool_call>."
_PLAIN = r"/[^<\s]([^<]|<+[^t<])*/"  # It cannot start with a tag, or hold a <tool_call>.
_LOOP = re.compile(r"(?s)(.{40,400}?)\1\1")
_TAGS = re.compile(r"<(?=/?(?:tool_call|tool_response|think)>)")


@dataclass(frozen=True)
class TurnRules:
    """What may be said next: a call, or an answer in plain text or JSON of the `output` schema."""

    tools: Sequence[ToolDefinition] = ()
    allowed: Sequence[ToolDefinition] = ()
    output: dict[str, Any] | None = None
    may_answer: bool = True

    def chat(self, instructions: str, history: Sequence[ModelMessage]) -> list[dict[str, str]]:
        """The conversation as alternating plain texts, which every chat template can render."""
        said = [("system", instructions)]
        for message in history:
            if message.kind == "request":
                said += [_heard(part, leading=said[-1][0] == "system") for part in message.parts]
            else:
                said += [("assistant", _spoken(part)) for part in message.parts]
        said.insert(sum(role == "system" for role, _ in said), ("system", self._manual()))
        chat: list[dict[str, str]] = []
        for role, text in said:
            if text and chat and chat[-1]["role"] == role:
                chat[-1]["content"] += "\n\n" + text
            elif text:
                chat.append({"role": role, "content": text})
        return chat

    def grammar(self) -> str | None:
        """In the Lark dialect of llguidance, which llama.cpp embeds."""
        if not self.tools and not self.output:
            return None
        rules = {"answer": _rule(self.output) if self.output else _PLAIN} if self.may_answer else {}
        for number, tool in enumerate(self.allowed):
            opening, arguments = json.dumps(_OPEN % tool.name), _rule(tool.parameters_json_schema)
            rules[f"call{number}"] = f"{opening} {arguments} {json.dumps(_CLOSE)}"
        lines = (f"{name}: {rule}" for name, rule in rules.items())
        return "\n".join(["%llguidance {}", f"start: {' | '.join(rules)}", *lines])

    def text_so_far(self, reply: str) -> str:
        """The part of a reply, finished or not, that is text for the user. It only ever grows."""
        return "" if self.allowed and reply.startswith("<") else reply

    def call(self, reply: str) -> tuple[str, str] | None:
        """The name and JSON arguments of the tool that a reply calls."""
        call = _CALL.match(reply) if self.allowed else None
        return (call[1], call[2].removesuffix(_CLOSE)) if call else None

    def _manual(self) -> str:
        form = [f"Reply in JSON: {_sketch(self.output, self.output)}"] if self.output else []
        tools = [_TOOLS, *map(_signature, self.tools)] if self.tools else []
        return "\n".join([*tools, *form])


def is_looping(reply: str) -> bool:
    """Whether it ends with one long phrase, three times over. At temperature 0 that never ends."""
    return bool(_LOOP.match(reply[::-1]))


def _spoken(part: ModelResponsePart) -> str:
    if isinstance(part, ToolCallPart):
        arguments = part.args if isinstance(part.args, str) else _dump(part.args or {})
        return _OPEN % part.tool_name + arguments + _CLOSE
    return part.content if isinstance(part, TextPart) else ""


def _heard(part: ModelRequestPart, leading: bool) -> tuple[str, str]:
    if isinstance(part, SystemPromptPart):
        return "system" if leading else "user", part.content
    if isinstance(part, ToolReturnPart):
        return "user", f"<tool_response>\n{_untagged(part.model_response_str())}\n</tool_response>"
    if isinstance(part, UserPromptPart):
        pieces = [part.content] if isinstance(part.content, str) else part.content
        texts = (getattr(piece, "content", piece) for piece in pieces)
        return "user", _untagged("\n".join(text for text in texts if isinstance(text, str)))
    return "user", ""


def _untagged(text: str) -> str:
    """Span text cannot end a tool's result or pose as a call."""
    return _TAGS.sub("<\u200d", text)


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _rule(schema: dict[str, Any]) -> str:
    guidance = _SPACING | {"lenient": True}  # Lenient: pass over keywords that it cannot enforce.
    return "%json " + json.dumps({"additionalProperties": False, **schema, "x-guidance": guidance})


def _signature(tool: ToolDefinition) -> str:
    """A third of the tokens of the JSON schema. Limits on values are left to the grammar."""
    schema = tool.parameters_json_schema
    fields = schema.get("properties", {})
    notes = [f"{name}: {it['description']}" for name, it in fields.items() if "description" in it]
    described = " ".join([tool.description or "", *notes])
    return f"- {tool.name}({_fields(schema, schema)}): {described}"


def _fields(schema: dict[str, Any], root: dict[str, Any]) -> str:
    required = schema.get("required", ())
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {_sketch(field, root)}"
        for name, field in schema.get("properties", {}).items()
    )


def _sketch(schema: dict[str, Any], root: dict[str, Any]) -> str:
    if name := schema.get("$ref", "").rpartition("/")[2]:
        definitions = dict(root.get("$defs", {}))  # Each is spelled out once on a path.
        return _sketch(definitions.pop(name, {}), {"$defs": definitions})
    if options := schema.get("anyOf"):
        return "|".join(_sketch(option, root) for option in options if option != {"type": "null"})
    if "properties" in schema:
        return f"{{{_fields(schema, root)}}}"
    if "items" in schema:
        return f"[{_sketch(schema['items'], root)}]"
    return str(schema.get("type", "any"))
