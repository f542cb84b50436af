"""Anthropic messages, whose calls and results are blocks inside the content."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from midfold.formats.cache_marks import ANTHROPIC_MARK, with_mark
from midfold.formats.content import as_json, as_text, parts_of, read_content
from midfold.formats.message import (
    NO_RESULT,
    STRAY_RESULT,
    Call,
    Edit,
    Mended,
    Message,
    Raw,
    Result,
    State,
    parted_ids,
    take_call,
)
from midfold.formats.parts import PartReader, Writer, without_parted

THINKING = {"thinking", "redacted_thinking"}
CACHEABLE = {"text", "image", "document", "search_result", "tool_use", "tool_result", "compaction"}


class Anthropic:
    name = "anthropic"
    splits_replies = False
    system_follows_user = True

    def read(self, raw: Mapping[str, Any]) -> Message:
        role: Any = raw.get("role")
        if role not in ("user", "assistant", "system") or raw.get("tool_calls"):
            raise ValueError("it is not a user or assistant message with content blocks")
        reader = PartReader()
        for block in parts_of(raw.get("content")):
            if block["type"] == "tool_use":
                arguments = as_json(block.get("input") or {})
                reader.calls.append(Call(as_text(block["id"]), as_text(block["name"]), arguments))
                reader.add_caller(block)
            elif block["type"] == "tool_result":
                reader.results.append(_read_result(block, reader.text_of(block.get("content"))))
            elif block["type"] == "thinking":  # Its signature takes no room in the window.
                reader.opaque += as_text(block.get("thinking"))
            else:
                reader.add_content([block], role)
        if role == "system" and raw.get("output_config") and not reader.opaque:
            reader.state = State("setting", "output_config")
        is_results = role == "user" and reader.results and not any(reader.texts)
        return reader.message(raw, "tool" if is_results else role)

    def rewrite(self, raw: Raw, edit: Edit) -> Raw:
        writer = Writer(edit)
        if not isinstance(content := raw.get("content"), list):
            return {**raw, "content": writer.content(content, edit.text, raw["role"])}
        blocks: list[Mapping[str, Any] | str] = []
        for block in parts_of(content):
            if block["type"] == "tool_use" and (smaller := next(writer.arguments, None)):
                block = {**block, "input": json.loads(smaller)}
            elif block["type"] == "tool_result":
                text = next(writer.results, None)
                if "content" in block:
                    block = {**block, "content": writer.content(block["content"], text, "tool")}
            blocks += writer.part(block, raw["role"])
        return {**raw, "content": writer.with_text(blocks, edit.text, "text")}

    def mend(self, step: Sequence[Raw], linked: Collection[str] = ()) -> Mended:
        """All results go in the one message after the calls, ahead of any text."""
        messages = [self.read(raw) for raw in step]
        if parted := parted_ids(messages, linked):
            step = [without_parted(raw, parted) for raw in step]
        if step[0]["role"] != "assistant" and not messages[0].results:
            return list(enumerate(step))
        first = 1 if step[0]["role"] == "assistant" else 0
        waiting = list(messages[0].client_calls)
        results, rest = [], []
        for block in (block for raw in step[first:] for block in parts_of(raw["content"])):
            if block["type"] != "tool_result":
                rest.append(block)
            elif take_call(waiting, id := as_text(block["tool_use_id"])) or id in linked:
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

    def with_cache_mark(self, raw: Raw) -> Raw | None:
        return None if raw.get("clear_at") else with_mark(raw, ANTHROPIC_MARK, CACHEABLE)

    def tool_schema(self, name: str, description: str, parameters: Raw) -> Raw:
        return {"name": name, "description": description, "input_schema": parameters}


def _read_result(block: Mapping[str, Any], text: str) -> Result:
    id, status = as_text(block["tool_use_id"]), block.get("status")
    is_error = bool(block.get("is_error")) or status == "failed"
    return Result(id, text, is_error, "running" if status == "running" else "final")
