"""One small conversation, in each message format."""

import json

SYSTEM = "You run a shop. The default currency is EUR."
ORDER = "ORD-58213"


def steps(filler=30):
    yield "user", "Hello, I am Ana."
    yield "assistant", "Hello."
    yield "user", "Find my order."
    yield "tool", ("find_order", {"customer": "Ana"}, json.dumps({"order_id": ORDER, "sum": 12}))
    yield "assistant", "I found it."
    for number in range(filler):
        yield "user", f"Tell me about shelf {number}, and take your time over it."
        yield "assistant", f"Shelf {number} holds kettles, lamps and a few other things. " * 4
    yield "user", "Refund my order."
    yield "tool", ("refund", {"order_id": ORDER, "currency": "EUR", "why": "asked"}, "done")
    yield "assistant", "It is refunded."


def recording(format="openai", filler=30):
    messages = []
    for role, said in steps(filler):
        if role == "tool":
            messages += exchange(format, f"call_{len(messages)}", *said)
        else:
            messages.append({"role": role, "content": said})
    if format == "anthropic":
        return {"system": SYSTEM, "messages": messages}
    if format == "openai-responses":
        return {"instructions": SYSTEM, "input": messages}
    return {"messages": [{"role": "system", "content": SYSTEM}, *messages]}


def exchange(format, id, name, arguments, result):
    function = {"name": name, "arguments": json.dumps(arguments)}
    if format == "anthropic":
        use = {"type": "tool_use", "id": id, "name": name, "input": arguments}
        block = {"type": "tool_result", "tool_use_id": id, "content": result}
        return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [block]}]
    if format == "openai-responses":
        return [
            {"type": "reasoning", "id": f"rs_{id}", "summary": []},
            {"type": "function_call", "call_id": id, **function},
            {"type": "function_call_output", "call_id": id, "output": result},
        ]
    calls = [{"id": id, "type": "function", "function": function}]
    return [
        {"role": "assistant", "content": None, "tool_calls": calls},
        {"role": "tool", "tool_call_id": id, "content": result},
    ]


def save(folder, value, name="chat.json"):
    path = folder / name
    path.write_text(value if isinstance(value, str) else json.dumps(value), encoding="utf-8")
    return path
