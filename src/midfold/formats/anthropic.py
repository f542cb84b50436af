"""Anthropic messages, whose calls and results are blocks inside the content."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from midfold.formats.content import as_json, as_text, parts_of, read_content, rewrite_content
from midfold.formats.message import (
    NO_RESULT,
    STRAY_RESULT,
    Call,
    Edit,
    Mended,
    Message,
    Raw,
    Result,
    take_call,
)

THINKING = {"thinking", "redacted_thinking"}


class Anthropic:
    name = "anthropic"
    splits_replies = False

    def read(self, raw: Mapping[str, Any]) -> Message:
        role: Any = raw.get("role")
        if role not in ("user", "assistant", "system") or raw.get("tool_calls"):
            raise ValueError("it is not a user or assistant message with content blocks")
        calls, results, others, opaque, media = [], [], [], "", 0
        for block in parts_of(raw.get("content")):
            if block["type"] == "tool_use":
                arguments = as_json(block.get("input") or {})
                calls.append(Call(as_text(block["id"]), as_text(block["name"]), arguments))
            elif block["type"] == "tool_result":
                text, tokens, unknown = read_content(block.get("content"))
                call_id = as_text(block["tool_use_id"])
                results.append(Result(call_id, text, bool(block.get("is_error"))))
                media, opaque = media + tokens, opaque + unknown
            elif block["type"] == "thinking":  # Its signature takes no room in the window.
                opaque += as_text(block.get("thinking"))
            else:
                others.append(block)
        text, tokens, unknown = read_content(others)
        role = "tool" if results and not text else role
        return Message(role, text, tuple(calls), tuple(results), media + tokens, opaque + unknown)

    def rewrite(self, raw: Raw, edit: Edit) -> Raw:
        content = rewrite_content(raw.get("content"), edit.text, edit.placeholder)
        if not isinstance(content, list):
            return {**raw, "content": content}
        arguments, results = iter(edit.arguments), iter(edit.results)
        blocks = []
        for block in content:
            if block["type"] == "tool_use" and (smaller := next(arguments, None)):
                block = {**block, "input": json.loads(smaller)}
            elif block["type"] == "tool_result":
                text = next(results, None)
                if "content" in block:
                    inner = rewrite_content(block["content"], text, edit.placeholder)
                    block = {**block, "content": inner}
            blocks.append(block)
        return {**raw, "content": blocks}

    def mend(self, step: Sequence[Raw]) -> Mended:
        """All results go in the one message after the calls, ahead of any text."""
        first = 1 if step[0]["role"] == "assistant" else 0
        waiting = list(self.read(step[0]).calls)
        results, rest = [], []
        for block in (block for raw in step[first:] for block in parts_of(raw["content"])):
            if block["type"] != "tool_result":
                rest.append(block)
            elif take_call(waiting, as_text(block["tool_use_id"])):
                results.append(block)
            else:
                text = STRAY_RESULT + read_content(block.get("content"))[0]
                rest.append({"type": "text", "text": text})
        results += [
            {"type": "tool_result", "tool_use_id": call.id, "content": NO_RESULT, "is_error": True}
            for call in waiting
        ]
        if not results + rest:
            return list(enumerate(step))
        source = first if len(step) > first else None
        reply = {"role": "user"} if source is None else step[source]
        return [*enumerate(step[:first]), (source, {**reply, "content": results + rest})]

    def without_thinking(self, raw: Raw) -> Raw:
        blocks = parts_of(raw.get("content"))
        kept = [block for block in blocks if block["type"] not in THINKING]
        if len(kept) == len(blocks):
            return raw
        return {**raw, "content": kept or [{"type": "text", "text": "[Thinking left out.]"}]}

    def tool_schema(self, name: str, description: str, parameters: Raw) -> Raw:
        return {"name": name, "description": description, "input_schema": parameters}
