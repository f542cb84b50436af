"""OpenAI Chat Completions, for the strict provider."""

from tests.support.provider_wire import Call, Message, event, pieces, read_parts, require

ROLES = {"system", "developer", "user", "assistant", "tool"}
ERROR_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


class Chat:
    name = "chat"
    path = "/chat/completions"

    def read(self, body):
        require(body["messages"], "Invalid 'messages': empty array.")
        check_pairs(body["messages"])
        return [read_message(message) for message in body["messages"]]

    def error(self, status, message, code=None):
        kind = "server_error" if status >= 500 else "invalid_request_error"
        code = code or ERROR_CODES.get(status)
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def overflow(self, tokens, window):
        message = (
            f"This model's maximum context length is {window} tokens. However, your messages "
            f"resulted in {tokens} tokens. Please reduce the length of the messages."
        )
        return self.error(400, message, "context_length_exceeded")

    def respond(self, request, reply, serial):
        message = {"role": "assistant", "content": reply.text or None}
        if reply.thinking:
            message["reasoning_content"] = reply.thinking
        if reply.calls:
            message["tool_calls"] = [
                {
                    "id": c.id,
                    "type": "function",
                    "function": {"name": c.name, "arguments": c.arguments},
                }
                for c in reply.calls
            ]
        reason = "length" if reply.ends == "length" else "tool_calls" if reply.calls else "stop"
        tokens = request.tokens * reply.passes
        return {
            "id": f"chatcmpl-{serial}",
            "object": "chat.completion",
            "created": 1_700_000_000,
            "model": request.body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": tokens,
                "prompt_tokens_details": {"cached_tokens": request.cached},
                "completion_tokens": reply.tokens,
                "total_tokens": tokens + reply.tokens,
            },
        }

    def stream(self, request, response):
        [choice] = response["choices"]
        chunk = response | {"object": "chat.completion.chunk", "usage": None}
        for delta in deltas(choice["message"]):
            yield event(chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]})
        end = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
        yield event(chunk | {"choices": [end]})
        if (request.body.get("stream_options") or {}).get("include_usage"):
            yield event(chunk | {"choices": [], "usage": response["usage"]})
        yield "data: [DONE]\n\n"


def deltas(message):
    yield {"role": "assistant"}
    for key in ("reasoning_content", "content"):
        yield from ({key: piece} for piece in pieces(message.get(key) or ""))
    for index, call in enumerate(message.get("tool_calls", [])):
        function = call["function"]
        yield {"tool_calls": [call | {"index": index, "function": function | {"arguments": ""}}]}
        for piece in pieces(function["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def read_message(message):
    role = message["role"]
    require(role in ROLES, f"Invalid value for 'role': {role!r}.")
    require(message.get("tool_calls") != [], "Invalid 'tool_calls': empty array.")
    calls = tuple(
        Call(call["function"]["name"], call["function"]["arguments"], call["id"])
        for call in message.get("tool_calls") or []
    )
    require(
        calls or message.get("content") is not None,
        "Invalid value for 'content': expected a string, got null.",
    )
    text, images = read_parts(message.get("content"), {"text"}, "image_url")
    require(not images or role == "user", "Image URLs are only allowed for role 'user'.")
    thinking = message.get("reasoning_content") or ""
    return Message("system" if role == "developer" else role, text, calls, thinking, images)


def check_pairs(messages):
    unanswered = []
    for message in [*messages, {"role": "end"}]:
        if message["role"] == "tool":
            require(
                message["tool_call_id"] in unanswered,
                "Invalid parameter: messages with role 'tool' must be a response to a preceeding "
                "message with 'tool_calls'.",
            )
            unanswered.remove(message["tool_call_id"])
            continue
        require(
            not unanswered,
            "An assistant message with 'tool_calls' must be followed by tool messages responding "
            f"to each 'tool_call_id'. These did not have response messages: {unanswered}",
        )
        unanswered = [call["id"] for call in message.get("tool_calls") or []]
