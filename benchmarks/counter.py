"""The built-in token counter against true o200k_base tokens.

    python benchmarks/counter.py DATA

Replays the recorded conversations, and trace files given to the model as tool results, at several
budgets. Counts the views that are over budget in true tokens, and how far the counter is above.
"""

import gzip
import json
import sys
from functools import cache
from pathlib import Path
from statistics import mean

import toktok

from midfold import BudgetTooSmall, Session

BUDGETS = (2_000, 4_000, 8_000)


@cache
def true_count(text):
    return int(toktok.batch_count([text], "o200k_base")[0])


def true_tokens(messages):
    functions = [call["function"] for m in messages for call in m.get("tool_calls") or []]
    texts = [m.get("content") or "" for m in messages]
    texts += [function[field] for function in functions for field in ("name", "arguments")]
    return 4 * len(messages) + sum(map(true_count, texts))


def recorded(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line)["messages"] for line in lines]


def reading(path):
    """A conversation in which the model reads a trace file in parts of growing size."""
    text = path.read_text(encoding="utf-8")
    messages = [{"role": "user", "content": "What is in this trace?"}]
    for number in range(12):
        start, size = number * len(text) // 12, 500 * (number + 1)
        call = {"id": f"c{number}", "function": {"name": "read", "arguments": "{}"}}
        part = text if number == 6 else text[start : start + size]
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": part})
    return messages


def ratios(messages, budget):
    """For each view: estimated ÷ true tokens, and whether it is truly over budget."""
    session = Session(budget)
    for end, message in enumerate(messages, start=1):
        if message["role"] in ("user", "tool"):
            try:
                view = session.fit(messages[:end])
            except BudgetTooSmall:
                continue
            true = true_tokens(view.messages)
            yield view.tokens / true, true > budget


def main(data):
    sets = {path.name: recorded(path) for path in sorted(data.glob("conversations/*.jsonl.gz"))}
    sets["span JSON"] = [reading(path) for path in sorted(data.glob("traces/*/*.json*"))]
    for name, conversations in sets.items():
        views = [r for c in conversations for budget in BUDGETS for r in ratios(c, budget)]
        above = [100 * (ratio - 1) for ratio, _ in views]
        print(
            f"{name}: {len(views)} views, {sum(over for _, over in views)} over budget; "
            f"counter above by {mean(above):.1f}% on average, {min(above):.1f}% at least"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
