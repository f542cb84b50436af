"""OpenAI Responses, for the strict provider. It keeps no conversations of its own."""

from itertools import pairwise

from tests.support.provider_chat import ROLES, Chat
from tests.support.provider_wire import (
    Call,
    Message,
    Rejected,
    Reply,
    event,
    pieces,
    read_parts,
    readable,
    require,
)

TEXT_TYPES = {"input_text", "output_text"}
# Each call that is answered by an item of its own, and whether the caller must answer it.
CALLS = {
    "function_call": True,
    "custom_tool_call": True,
    "computer_call": True,
    "shell_call": True,
    "apply_patch_call": True,
    "program": False,
}
SERVER_ITEMS = {
    "mcp_call",
    "mcp_approval_request",
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "compaction",
}
STATE_ITEMS = {"additional_tools", "configuration_update", "current_time_reminder"}


class Responses:
    name = "responses"
    path = "/responses"
    error = Chat.error

    def __init__(self):
        self.reasoning_before = {}

    def read(self, body):
        require(not body.get("previous_response_id"), "Previous response not found.")
        items = body["input"]
        require(items, "Missing required parameter: 'input'.")
        if isinstance(items, str):
            items = [{"role": "user", "content": items}]
        check_pairs(items)
        self.check_reasoning(items)
        system = [Message("system", body["instructions"])] if body.get("instructions") else []
        return system + [read_item(item) for item in items]

    def check_reasoning(self, items):
        for before, item in pairwise([{}, *items, {}]):
            if before.get("type") == "reasoning":
                require(
                    item.get("type") in ("reasoning", *CALLS, *SERVER_ITEMS)
                    or item.get("role") == "assistant",
                    f"Item '{before['id']}' of type 'reasoning' was provided without its required "
                    "following item.",
                )
            if reasoning := self.reasoning_before.get(item.get("id")):
                require(
                    before.get("id") == reasoning,
                    f"Item '{item['id']}' was provided without its required 'reasoning' item: "
                    f"'{reasoning}'.",
                )

    def overflow(self, tokens, window):
        message = (
            "Your input exceeds the context window of this model. "
            "Please adjust your input and try again."
        )
        return self.error(400, message, "context_length_exceeded")

    def respond(self, request, reply, serial):
        output = list(output_items(reply, serial))
        if reply.thinking and len(output) > 1:
            self.reasoning_before[output[1]["id"]] = output[0]["id"]
        is_cut_off, tokens = reply.ends == "length", request.tokens * reply.passes
        return {
            "id": f"resp_{serial}",
            "object": "response",
            "created_at": 1_700_000_000,
            "status": "incomplete" if is_cut_off else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut_off else None,
            "model": request.body["model"],
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": tokens,
                "input_tokens_details": {"cached_tokens": request.cached, "cache_write_tokens": 0},
                "output_tokens": reply.tokens,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": tokens + reply.tokens,
            },
        }

    def stream(self, request, response):
        started = response | {"status": "in_progress", "output": [], "usage": None}
        events = [("created", {"response": started})]
        for index, item in enumerate(response["output"]):
            place = {"output_index": index, "item_id": item["id"]}
            events += [(kind, place | data) for kind, data in item_events(item)]
        events.append((response["status"], {"response": response}))
        for number, (kind, data) in enumerate(events):
            yield event({"type": f"response.{kind}", "sequence_number": number, **data})

    def stream_overflow(self, request, window):
        yield next(self.stream(request, self.respond(request, Reply(), 0)))
        yield event(
            {"type": "error", "sequence_number": 1, **self.overflow(request.tokens, window)}
        )


def output_items(reply, serial):
    if reply.thinking:
        yield {
            "type": "reasoning",
            "id": f"rs_{serial}",
            "summary": [{"type": "summary_text", "text": reply.thinking}],
            "encrypted_content": f"sealed-{serial}",
        }
    yield from reply.blocks
    if reply.text:
        yield {
            "type": "message",
            "id": f"msg_{serial}",
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
        }
    for call in reply.calls:
        yield {
            "type": "function_call",
            "id": f"fc_{call.id}",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
            "status": "completed",
        }


def item_events(item):
    if item["type"] == "function_call":
        yield "output_item.added", {"item": item | {"arguments": ""}}
        for piece in pieces(item["arguments"]):
            yield "function_call_arguments.delta", {"delta": piece}
        yield "function_call_arguments.done", {"name": item["name"], "arguments": item["arguments"]}
    elif item["type"] == "message":
        yield "output_item.added", {"item": item | {"content": []}}
        place = {"content_index": 0, "logprobs": []}
        yield from part_events("content_part", "output_text", item["content"][0], place)
    elif item["type"] != "reasoning":
        yield "output_item.added", {"item": item}
    else:
        yield "output_item.added", {"item": item | {"summary": [], "encrypted_content": None}}
        part, place = item["summary"][0], {"summary_index": 0}
        yield from part_events("reasoning_summary_part", "reasoning_summary_text", part, place)
    yield "output_item.done", {"item": item}


def part_events(part_kind, text_kind, part, place):
    yield f"{part_kind}.added", place | {"part": part | {"text": ""}}
    for piece in pieces(part["text"]):
        yield f"{text_kind}.delta", place | {"delta": piece}
    yield f"{text_kind}.done", place | {"text": part["text"]}
    yield f"{part_kind}.done", place | {"part": part}


def read_item(item):
    match item.get("type", "message"):
        case "message":
            return read_message(item)
        case "function_call":
            call = Call(item["name"], item["arguments"], item["call_id"])
            return Message("assistant", calls=(call,))
        case "function_call_output":
            text, images = read_parts(item["output"], TEXT_TYPES, "input_image")
            return Message("tool", text, images=images)
        case "reasoning":
            return Message("assistant", thinking="\n".join(p["text"] for p in item["summary"]))
        case kind if kind in STATE_ITEMS:
            return Message("system", readable(item))
        case kind if kind in CALLS or kind in SERVER_ITEMS:
            return Message("assistant", readable(item))
        case kind if kind.removesuffix("_output") in CALLS or kind == "mcp_approval_response":
            return Message("tool", readable(item))
        case other:
            raise Rejected(f"Invalid value for 'type': {other!r}.")


def read_message(item):
    role, content = item["role"], item["content"]
    require(role in ROLES - {"tool"}, f"Invalid value for 'role': {role!r}.")
    wrong = {"text", "input_text" if role == "assistant" else "output_text"}
    for part in [] if isinstance(content, str) else content:
        require(part["type"] not in wrong, f"Invalid value: {part['type']!r} for role {role!r}.")
    text, images = read_parts(content, TEXT_TYPES, "input_image")
    return Message("system" if role == "developer" else role, text, images=images)


def check_pairs(items):
    unanswered, approvals = [], set()
    for item in items:
        kind, call_id = item.get("type", "message"), item.get("call_id")
        if caller := (item.get("caller") or {}).get("caller_id"):
            programs = [call["call_id"] for call in unanswered if call["type"] == "program"]
            require(caller in programs, f"No program found for caller_id {caller}.")
        if approval := item.get("approval_request_id"):
            require(approval in approvals, f"No approval request found with id {approval}.")
        if kind == "mcp_approval_request":
            approvals.add(item["id"])
        elif kind in CALLS:
            unanswered.append(item)
        elif kind.removesuffix("_output") in CALLS:
            call = next((call for call in unanswered if call["call_id"] == call_id), None)
            require(call, f"No tool call found for function call output with call_id {call_id}.")
            unanswered.remove(call)
    missing = [c["call_id"] for c in unanswered if CALLS[c["type"]] and not c.get("async")]
    require(not missing, f"No tool output found for function call {', '.join(missing)}.")
