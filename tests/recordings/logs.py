"""Lines as Claude Code, Codex and pi write them."""

import json

from midfold.recordings import RunReader


def at(seconds):
    return f"2026-03-01T09:{int(seconds) // 60:02}:{seconds % 60:06.3f}Z"


def runs_of(records):
    reader = RunReader()
    assert all(reader.knows(record) for record in records[:1])
    return [run for record in records for run in reader.read(record)] + list(reader.finish())


def texts(messages):
    return [message["content"] for message in messages]


class ClaudeLog(list):
    """Each line comes a second after the last, and is its child unless it is told otherwise."""

    def __init__(self, agent=None, start=0):
        self.agent, self.start = agent, start

    def add(self, kind, **fields):
        uuid = f"{self.agent}-{len(self)}"
        line = {
            "parentUuid": self[-1]["uuid"] if self else None,
            "isSidechain": bool(self.agent),
            "sessionId": "s-1",
            "type": kind,
            "uuid": uuid,
            "timestamp": at(self.start + len(self)),
        }
        self.append(line | ({"agentId": self.agent} if self.agent else {}) | fields)
        return uuid

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def reply(self, reply_id, block, output=1, model="claude-haiku-4-5", **fields):
        block = {"type": "text", "text": block} if isinstance(block, str) else block
        usage = {"input_tokens": 3, "cache_read_input_tokens": 900, "output_tokens": output}
        message = {"id": reply_id, "role": "assistant", "model": model, "usage": usage}
        return self.add("assistant", message=message | {"content": [block]}, **fields)

    def call(self, reply_id, call_id, name="Bash", **fields):
        block = {"type": "tool_use", "id": call_id, "name": name, "input": {"n": call_id}}
        return self.reply(reply_id, block, **fields)

    def result(self, call_id, text, is_error=False, **fields):
        block = {"type": "tool_result", "tool_use_id": call_id, "content": text}
        return self.user([block | {"is_error": is_error}], **fields)


def rollout(*lines, **meta):
    """Lines are (type, payload), a second apart, or (type, payload, seconds)."""
    header = "session_meta", {"id": "c-1", "cwd": "/app", **meta}
    return [
        {"timestamp": at(time[0] if time else number), "type": kind, "payload": payload}
        for number, (kind, payload, *time) in enumerate((header, *lines))
    ]


def says(role, text):
    part = {"type": "output_text" if role == "assistant" else "input_text", "text": text}
    return "response_item", {"type": "message", "role": role, "content": [part]}


def calls(call_id, name="shell"):
    arguments = json.dumps({"command": ["ls"]})
    call = {"type": "function_call", "name": name, "arguments": arguments, "call_id": call_id}
    return "response_item", call


def prints(call_id, output):
    return "response_item", {"type": "function_call_output", "call_id": call_id, "output": output}


def counts(last, total):
    def usage(tokens):
        return {"input_tokens": tokens, "cached_input_tokens": tokens // 2, "output_tokens": 7}

    info = {"total_token_usage": usage(total), "last_token_usage": usage(last)}
    return "event_msg", {"type": "token_count", "info": info}
