"""Anthropic Messages, for the strict provider."""

import hashlib
import json
from itertools import groupby

from tests.support.provider_anthropic_rules import check_turns, is_servers, of_type
from tests.support.provider_wire import (
    Call,
    Message,
    Rejected,
    compact,
    event,
    pieces,
    read_parts,
    readable,
    require,
)

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
MAX_CACHE_POINTS = 4


class Anthropic:
    name = "anthropic"
    path = "/messages"

    def __init__(self, bind_thinking):
        self.bind_thinking = bind_thinking
        self.calls_after_thinking = set()

    def read(self, body):
        require("max_tokens" in body, "max_tokens: Field required")
        turns = turns_of(body)
        check_turns(turns)
        self.check_thinking(body, turns)
        points = compact(body).count('"cache_control":{')
        require(points <= MAX_CACHE_POINTS, "A maximum of 4 blocks with cache_control is allowed.")
        system, _ = read_parts(body.get("system"), {"text"}, "image")
        messages = [message for role, blocks in turns for message in read_turn(role, blocks)]
        return [Message("system", system), *messages] if system else messages

    def check_thinking(self, body, turns):
        invalid = "Invalid `signature` in `thinking` block."
        for _, blocks in turns:
            for block in of_type("thinking", blocks):
                require(block["signature"].startswith(digest(block["thinking"])), invalid)
        binding = (body.get("thinking") or {}).get("block_binding") or {}
        if binding.get("prefix_mismatch_behavior") != "drop_block":
            for path in self.stale_thinking(turns):
                raise Rejected(f"{path}: {invalid} The block is bound to a different conversation.")
        # A model that binds thinking has to do without a block that a fold has voided.
        if not self.bind_thinking and len(turns) > 1 and of_type("tool_result", turns[-1][1]):
            newest = turns[-2][1]
            require(
                newest[0]["type"] == "thinking"
                or self.calls_after_thinking.isdisjoint(
                    b["id"] for b in of_type("tool_use", newest)
                ),
                "`thinking` blocks in the latest assistant message cannot be modified.",
            )

    def stale_thinking(self, turns):
        return [
            f"messages.{index}.content.0"
            for index, (_, blocks) in enumerate(turns)
            for block in of_type("thinking", blocks)
            if self.bind_thinking and not block["signature"].endswith(prefix_digest(turns[:index]))
        ]

    def error(self, status, message):
        kind = ERROR_TYPES.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def overflow(self, tokens, window):
        return self.error(400, f"prompt is too long: {tokens} tokens > {window} maximum")

    def respond(self, request, reply, serial):
        content, turns = [], turns_of(request.body)
        if reply.thinking:
            signature = f"{digest(reply.thinking)}.{prefix_digest(turns)}"
            content.append({"type": "thinking", "thinking": reply.thinking, "signature": signature})
            self.calls_after_thinking.update(call.id for call in reply.calls)
        content += reply.blocks
        if reply.text:
            content.append({"type": "text", "text": reply.text})
        content += [
            {"type": "tool_use", "id": c.id, "name": c.name, "input": json.loads(c.arguments)}
            for c in reply.calls
        ]
        # Cached tokens are reported apart, so a client has to add them up.
        is_marked = '"cache_control":{' in compact(request.body)
        written = (request.tokens - request.cached) // 2 if is_marked else 0
        reason = "tool_use" if reply.calls else "end_turn"
        return {
            "id": f"msg_{serial}",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": content,
            "stop_reason": "max_tokens" if reply.ends == "length" else reason,
            "stop_sequence": None,
            "input_transformations": [
                {"type": "thinking_dropped", "reason": "prefix_binding_mismatch", "path": path}
                for path in self.stale_thinking(turns)
            ],
            "usage": {
                "input_tokens": request.tokens * reply.passes - request.cached - written,
                "cache_read_input_tokens": request.cached,
                "cache_creation_input_tokens": written,
                "output_tokens": reply.tokens,
            },
        }

    def stream(self, request, response):
        usage = response["usage"]
        empty = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 0}}
        yield event({"type": "message_start", "message": response | empty})
        for index, block in enumerate(response["content"]):
            start, deltas = split_block(block)
            yield event({"type": "content_block_start", "index": index, "content_block": start})
            for delta in deltas:
                yield event({"type": "content_block_delta", "index": index, "delta": delta})
            yield event({"type": "content_block_stop", "index": index})
        end = {"stop_reason": response["stop_reason"], "stop_sequence": None}
        yield event({"type": "message_delta", "delta": end, "usage": usage})
        yield event({"type": "message_stop"})


def split_block(block):
    """A block as it starts in a stream, and the deltas that complete it."""
    kind = block["type"]
    if kind.endswith("tool_use"):
        parts = pieces(json.dumps(block["input"]))
        return block | {"input": {}}, [
            {"type": "input_json_delta", "partial_json": p} for p in parts
        ]
    if kind not in ("text", "thinking"):
        return block, []
    deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind])]
    if kind == "text":
        return block | {"text": ""}, deltas
    signature = {"type": "signature_delta", "signature": block["signature"]}
    return block | {"thinking": "", "signature": ""}, [*deltas, signature]


def turns_of(body):
    """Roles with their blocks. Like the real API, join neighbours of the same role."""
    return [
        (role, [block for message in messages for block in blocks_of(message.get("content", []))])
        for role, messages in groupby(body["messages"], key=lambda message: message["role"])
    ]


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def read_turn(role, blocks):
    results = of_type("tool_result", blocks)
    for result in results:
        text, images = read_parts(result.get("content"), {"text"}, "image")
        yield Message("tool", text, images=images)
    if len(blocks) > len(results):
        text, images = read_parts(blocks, {"text"}, "image")
        text = "\n".join([*map(readable, filter(is_servers, blocks)), text]).lstrip("\n")
        calls = [Call(b["name"], compact(b["input"]), b["id"]) for b in of_type("tool_use", blocks)]
        thinking = "\n".join(block["thinking"] for block in of_type("thinking", blocks))
        yield Message(role, text, tuple(calls), thinking, images)


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def prefix_digest(turns):
    """What a thinking block is bound to. Cache points and earlier thinking are no part of it."""
    messages = [message for role, blocks in turns for message in read_turn(role, blocks)]
    return digest(repr([(m.role, m.text, m.calls, m.images) for m in messages]))
