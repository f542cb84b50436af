"""Agents' runs for tests, as a framework records them: each prompt whole, each tool a span."""

import json

from midfold.text.tokens import estimate
from tests.analysis.building import span


class Agent:
    def __init__(self, trace="t1", system="You sell bicycles.", start=0, root=None, **fields):
        self.fields = {"trace": trace, **fields}
        self.messages = [{"role": "system", "content": system}]
        self.now, self.root = start, f"{trace}-root"
        self.spans = [
            span(self.root, None, start, 10**7, kind="agent", attributes=root, **self.fields)
        ]

    def user(self, text):
        self.messages.append({"role": "user", "content": text})
        return self

    def reply(self, text, **fields):
        return self._ask({"role": "assistant", "content": text}, **fields)

    def tool(self, name, result, error=None, has_span=True, call=None, **arguments):
        id, arguments = f"call-{self.fields['trace']}-{self.now}", json.dumps(arguments)
        asked = {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
        self._ask({"role": "assistant", "content": None, "tool_calls": [asked]}, **call or {})
        if has_span:
            self._span(f"execute_tool {name}", "tool", input=arguments, output=result, error=error)
        self.messages.append({"role": "tool", "tool_call_id": id, "content": result})
        return self

    def _ask(self, reply, cached=None, wait=0, model="gpt-4o", **fields):
        """`cached` is the share of the prompt that was read from the cache."""
        self.now += wait
        tokens = sum(estimate(message["content"] or "") + 5 for message in self.messages)
        usage = {"input_tokens": tokens, "output_tokens": 10, "model": model}
        usage["cached_tokens"] = int(tokens * cached) if cached else None
        said = {"input": json.dumps(self.messages), "output": json.dumps([reply])}
        self._span("chat", "llm", **said | usage | fields)
        self.messages.append(reply)
        return self

    def _span(self, name, kind, **fields):
        self.now += 10
        id = f"{self.fields['trace']}-{len(self.spans)}"
        self.spans.append(
            span(id, self.root, self.now, 5, name=name, kind=kind, **self.fields | fields)
        )

    def next_trace(self, trace):
        """The same conversation, carried on in another trace."""
        later = Agent(trace, start=self.now + 100)
        later.fields |= {key: value for key, value in self.fields.items() if key != "trace"}
        later.messages = list(self.messages)
        return later


def shopper(trace="t1", **fields):
    agent = Agent(trace, **fields).user("Is the red one in stock?")
    agent.tool("stock", "Error: no such table: bikes", query="SELECT n FROM bikes")
    agent.tool("stock", "3", query="SELECT n FROM bicycles")
    return agent.reply("Yes, we have 3.")
