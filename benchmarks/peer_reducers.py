"""The peers as reducers for the ruler. peers.py runs this file in their own environment.

Each peer gets what Midfold gets: the budget, and the ruler's exact counter. None may call an LLM.
"""

import asyncio
import functools
import importlib.util
import json
import logging
import os
import sys
from pathlib import Path


def load_ruler(path):
    spec = importlib.util.spec_from_file_location("ruler", path)
    ruler = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(ruler)
    return ruler


def measure(ruler, reducers, file, share):
    return {name: ruler.measure(file, make, share) for name, make in reducers.items()}


def trim(ruler):
    """The system prompt and the newest messages that fit.

    LangChain's guide starts the tail at a user message. That leaves nothing of a long run of tool
    calls, so here it may start at the model's too.
    """
    from langchain_core.messages import convert_to_messages, trim_messages

    def reduce(history, budget):
        messages = convert_to_messages(history)
        for position, message in enumerate(messages):
            message.id = str(position)

        def originals(messages):
            return [history[int(message.id)] for message in messages]

        kept = trim_messages(
            messages,
            max_tokens=budget,
            token_counter=lambda messages: ruler.tokens(originals(messages)),
            strategy="last",
            include_system=True,
            start_on=("human", "ai"),
        )
        return originals(kept)

    return reduce


class Harness:
    """A sliding window that keeps the first request, after old tool results are cleared or not.

    As in an agent, it compacts when the budget is passed, and the result carries forward.
    Its `keep_tokens` is a minimum, rounded up to whole steps, so no one setting is best: a larger
    `tail_share` of the room beside the head shows more and is over budget more often.
    """

    def __init__(self, ruler, tail_share, clear_results=False):
        self.ruler = ruler
        self.tail_share = tail_share
        self.clear_results = clear_results
        self.messages = []
        self.seen = 0

    def __call__(self, history, budget):
        from pydantic_ai_harness.compaction import compact_now

        self.messages += [to_pydantic_ai(m, self.ruler) for m in history[self.seen :]]
        self.seen = len(history)
        if self.ruler.tokens(to_chat(self.messages)) > budget:
            strategy = self.strategy(budget, head=self.ruler.tokens(history[:2]))
            self.messages = asyncio.run(compact_now(strategy, self.messages, model="test"))
        return to_chat(self.messages)

    def strategy(self, budget, head):
        from pydantic_ai_harness import compaction

        def count(text):
            return self.ruler.count(text) + 4

        tail = int(self.tail_share * (budget - head))
        window = compaction.SlidingWindowCompaction(keep_tokens=tail, tokenizer=count)
        if not self.clear_results:
            return window
        tiers = [compaction.ClearToolResults(tokenizer=count), window]
        return compaction.TieredCompaction(tiers, target_tokens=budget, tokenizer=count)


def to_pydantic_ai(message, ruler):
    from pydantic_ai import messages as ai

    text = ruler.content(message)
    match message["role"]:
        case "system":
            return ai.ModelRequest([ai.SystemPromptPart(text)])
        case "user":
            return ai.ModelRequest([ai.UserPromptPart(text)])
        case "tool":
            name = message.get("name", "tool")
            return ai.ModelRequest([ai.ToolReturnPart(name, text, message["tool_call_id"])])
    calls = [
        ai.ToolCallPart(call["function"]["name"], call["function"]["arguments"], call["id"])
        for call in message.get("tool_calls") or []
    ]
    return ai.ModelResponse([ai.TextPart(text), *calls] if text else calls)


def to_chat(messages):
    chat = []
    for message in messages:
        if message.kind == "request":
            chat += [part_to_chat(part) for part in message.parts]
            continue
        calls = [
            {"id": c.tool_call_id, "function": {"name": c.tool_name, "arguments": c.args}}
            for c in message.tool_calls
        ]
        chat.append({"role": "assistant", "content": message.text, "tool_calls": calls})
    return chat


def part_to_chat(part):
    if part.part_kind == "tool-return":
        return {"role": "tool", "tool_call_id": part.tool_call_id, "content": part.content}
    role = "system" if part.part_kind == "system-prompt" else "user"
    return {"role": role, "content": part.content}


def main(ruler_path, file, share):
    import pydantic_ai

    os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"
    pydantic_ai.BANNER_ENABLED = False
    logging.disable(logging.WARNING)  # The harness warns at each step that stays over budget.
    ruler = load_ruler(ruler_path)
    reducers = {
        "LangChain trim_messages": functools.partial(trim, ruler),
        "harness, full tail": functools.partial(Harness, ruler, 1.0),
        "harness, half tail": functools.partial(Harness, ruler, 0.5),
        "harness, clear + half tail": functools.partial(Harness, ruler, 0.5, clear_results=True),
    }
    print(json.dumps(measure(ruler, reducers, Path(file), float(share))))


if __name__ == "__main__":
    main(*sys.argv[1:])
