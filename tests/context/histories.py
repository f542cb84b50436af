"""Builds histories in each format, and checks them by the providers' rules."""

import json
import re

from hypothesis import strategies as st

FORMATS = ("openai", "openai-responses", "anthropic")


def user(text):
    return {"role": "user", "content": text}


def reply(text):
    return {"role": "assistant", "content": text}


def system(text):
    return {"role": "system", "content": text}


def tool_step(results, format="openai", name="lookup", arguments=None, key="call", aborted=0):
    """One reply that makes a call for each result. The last `aborted` calls get none."""
    ids = [f"{key}_{number}" for number in range(len(results))]
    arguments = arguments or {}
    answered = list(zip(ids, results, strict=True))[: len(results) - aborted]
    if format == "anthropic":
        uses = [{"type": "tool_use", "id": id, "name": name, "input": arguments} for id in ids]
        blocks = [{"type": "tool_result", "tool_use_id": id, "content": r} for id, r in answered]
        return [reply(uses), user(blocks)] if blocks else [reply(uses)]
    function = {"name": name, "arguments": json.dumps(arguments)}
    if format == "openai-responses":
        return [
            {"type": "reasoning", "id": f"rs_{key}", "summary": []},
            *({"type": "function_call", "call_id": id, **function} for id in ids),
            *({"type": "function_call_output", "call_id": id, "output": r} for id, r in answered),
        ]
    calls = [{"id": id, "type": "function", "function": function} for id in ids]
    return [
        {"role": "assistant", "content": None, "tool_calls": calls},
        *({"role": "tool", "tool_call_id": id, "content": r} for id, r in answered),
    ]


def turns(count, start=0, format="openai"):
    """Ordinary turns of about 150 tokens, each about a depot of its own."""
    messages = []
    for n in range(start, start + count):
        rows = [{"crate": f"crate-{n}-{i}", "weight": n + i, "state": "stored"} for i in range(4)]
        messages.append(user(f"How is depot {n} doing?"))
        messages += tool_step([json.dumps(rows)], format, arguments={"depot": n}, key=f"c{n}")
        messages.append(reply(f"Depot {n} holds four crates, and all of them look fine."))
    return messages


def replay(session, messages, **options):
    """Fit before each reply, as an agent does. Returns every view."""
    ends = [end for end in range(1, len(messages) + 1) if awaits_reply(messages, end)]
    return [session.fit(messages[:end], **options) for end in ends]


def awaits_reply(messages, end):
    def is_models(message):
        return message.get("role", "assistant") == "assistant" and "output" not in message

    return not is_models(messages[end - 1]) and all(map(is_models, messages[end : end + 1]))


def text_of(value):
    """Every string in some messages."""
    if isinstance(value, dict):
        return "\n".join(text_of(child) for child in value.values())
    if isinstance(value, list):
        return "\n".join(map(text_of, value))
    return value if isinstance(value, str) else ""


def read_all(session, ref):
    text, offset = "", 0
    while True:
        heading, _, rest = session.recall(ref=ref, offset=offset).partition("\n")
        start, end, total = map(int, re.search(r"(\d+) to (\d+) of (\d+)", heading).groups())
        text, offset = text + rest[: end - start], end
        if end == total:
            return text


def assert_valid(messages, format):
    {"openai": _valid_chat, "openai-responses": _valid_items, "anthropic": _valid_blocks}[format](
        messages
    )


def _valid_chat(messages):
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] in waiting
            waiting.remove(message["tool_call_id"])
        else:
            assert not waiting
            waiting = [call["id"] for call in message.get("tool_calls") or []]
            for call in message.get("tool_calls") or []:
                assert isinstance(json.loads(call["function"]["arguments"]), dict)
    assert not waiting


def _valid_items(items):
    waiting = []
    for item, following in zip(items, [*items[1:], {}], strict=True):
        if item.get("type") == "reasoning":
            assert following.get("type") == "function_call"
        elif item.get("type") == "function_call":
            waiting.append(item["call_id"])
        elif item.get("type") == "function_call_output":
            assert item["call_id"] in waiting
            waiting.remove(item["call_id"])
    assert not waiting


def _valid_blocks(messages):
    waiting = []
    for message in messages:
        assert message["content"]
        blocks = message["content"] if isinstance(message["content"], list) else []
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        assert sorted(results) == sorted(waiting)
        assert all(block["type"] == "tool_result" for block in blocks[: len(results)])
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
    assert not waiting


_words = st.sampled_from(
    ["span", "9f3a77c1", "timeout", "Error:", "é漢", "\x00", "\ud83d", "\n", '"']
)
_phrases = st.lists(_words, min_size=1, max_size=12).map(" ".join)
_texts = st.one_of(_phrases, st.builds(lambda text, n: text * n, _phrases, st.integers(2, 150)))
_rows = st.builds(
    lambda n, text: json.dumps([{"id": f"r{i}x{n}", "note": text} for i in range(n)]),
    st.integers(0, 120),
    _phrases,
)


@st.composite
def histories(draw):
    """A format, and a history in it: parallel, aborted and reused calls, long and odd text."""
    format = draw(st.sampled_from(FORMATS))
    messages = [system("Be exact.")] if format != "anthropic" and draw(st.booleans()) else []
    messages.append(user("first: " + draw(_texts)))
    for number in range(draw(st.integers(1, 14))):
        if draw(st.booleans()):
            messages += [reply(draw(_texts)), user(f"ask {number}: {draw(_texts)}")]
            continue
        results = draw(st.lists(st.one_of(_texts, _rows), min_size=1, max_size=3))
        aborted = draw(st.sampled_from([0, 0, 0, 0, 1]))
        key = draw(st.sampled_from(["reused", f"call{number}"]))
        messages += tool_step(results, format, "run", {"text": draw(_texts)}, key, aborted)
        if aborted:
            messages.append(user(f"ask {number}: go on"))
    return format, messages
