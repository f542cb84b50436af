"""Each framework's record of a model call reads as the same conversation."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midfold.server.api.dialogue import Part, Said, messages_in

ARGUMENTS = {"city": "Oslo"}
FUNCTION = {"name": "weather", "arguments": json.dumps(ARGUMENTS)}
CALLED = {"name": "weather", "args": ARGUMENTS}
REQUESTS = {
    "OpenAI": {
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    },
    "Responses": {"instructions": "Be brief.", "input": [{"role": "user", "content": "Hi"}]},
    "Anthropic": {
        "system": "Be brief.",
        "messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}],
    },
    "Gemini": {
        "config": {"system_instruction": "Be brief."},
        "contents": [{"role": "user", "parts": [{"text": "Hi"}]}],
    },
    "LangChain": {
        "messages": [
            [
                {"type": "constructor", "kwargs": {"type": "system", "content": "Be brief."}},
                {"type": "human", "content": "Hi"},
            ]
        ]
    },
}
REPLIES = {
    "OpenAI": {
        "choices": [{"message": {"role": "assistant", "tool_calls": [{"function": FUNCTION}]}}]
    },
    "Responses": {"instructions": "Be brief.", "output": [{"call_id": "1", **FUNCTION}]},
    "Anthropic": {
        "role": "assistant",
        "content": [{"type": "tool_use", "name": "weather", "input": ARGUMENTS}],
    },
    "GenAI": [{"role": "assistant", "parts": [{"type": "tool_call", **FUNCTION}]}],
    "Gemini": {"content": {"role": "model", "parts": [{"function_call": CALLED}]}},
    "LangChain": {"generations": [[{"message": {"type": "ai", "tool_calls": [CALLED]}}]]},
    "OpenInference": [
        {"role": "assistant"}
        | {f"tool_calls.0.tool_call.function.{key}": value for key, value in FUNCTION.items()}
    ],
    "Vercel": [{"toolName": "weather", "input": ARGUMENTS}],
}
KEYS = st.sampled_from(
    [
        "role",
        "type",
        "content",
        "parts",
        "text",
        "messages",
        "tool_calls",
        "tool_calls.0",
        "function",
        "function_call",
        "function_response",
        "call_id",
        "input",
        "output",
        "config",
        "system",
        "additional_kwargs",
    ]
)
DOCUMENTS = st.recursive(
    st.sampled_from([None, 1, True, "", "assistant", "tool", "tool_result"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5),
)


@pytest.mark.parametrize("name", REQUESTS)
def test_requests(name):
    assert messages_in(json.dumps(REQUESTS[name])) == [
        Said("system", [Part("text", "Be brief.")]),
        Said("user", [Part("text", "Hi")]),
    ]


@pytest.mark.parametrize("name", REPLIES)
def test_replies_that_call_a_tool(name):
    call = Part("call", json.dumps(ARGUMENTS, indent=2), "weather")
    assert messages_in(json.dumps(REPLIES[name])) == [Said("assistant", [call])]


def test_results_are_read_and_an_images_bytes_are_not():
    blocks = [{"type": "tool_result", "content": "Rain"}, {"type": "image", "source": "AAAA"}]
    [said] = messages_in([{"role": "user", "content": blocks}])
    assert said.parts == [Part("result", "Rain"), Part("data", "[image]")]


@pytest.mark.parametrize(
    "recorded",
    [None, "Hello", '[{"role": "us', '{"role": "admin", "id": 7}', "[" * 5_000],
    ids=range(5),
)
def test_other_text_holds_no_messages(recorded):
    assert messages_in(recorded) == []


@given(DOCUMENTS)
def test_any_document_gives_only_text(document):
    parts = [part for said in messages_in(json.dumps(document)) for part in said.parts]
    assert all(isinstance(part.text, str) and isinstance(part.name, str) for part in parts)
