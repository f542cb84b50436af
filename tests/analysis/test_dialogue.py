"""Each framework's record of a model call reads as the same conversation."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midfold.formats.message import Call, Result
from midfold.server.api import dialogue as page
from midfold.traces.dialogue import (
    Content,
    RecordedMessage,
    messages_in,
    prompt_of,
    reply_in,
    request_in,
)
from tests.analysis.building import span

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
    "OpenInference": [
        {"message.role": "system", "message.content": "Be brief."},
        {"role": "user", "contents.0.message_content.text": "Hi"},
    ],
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
    "Bedrock": {
        "role": "assistant",
        "content": [{"toolUse": {"name": "weather", "input": ARGUMENTS}}],
    },
    "as JSON text": [{"role": "assistant", "content": json.dumps([{"function": FUNCTION}])}],
}
RAIN = [{"type": "text", "text": "Rain"}]
RESULTS = {
    "OpenAI": {"role": "tool", "tool_call_id": "1", "content": "Rain"},
    "Responses": {"type": "function_call_output", "call_id": "1", "output": "Rain"},
    "Anthropic": {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "1", "content": RAIN}],
    },
    "GenAI": {
        "role": "user",
        "parts": [{"type": "tool_call_response", "id": "1", "result": "Rain"}],
    },
    "Gemini": {"role": "user", "parts": [{"functionResponse": {"id": "1", "response": "Rain"}}]},
    "LangChain": {"kwargs": {"type": "tool", "id": "m", "tool_call_id": "1", "content": "Rain"}},
    "Bedrock, as JSON text": {
        "role": "user",
        "content": json.dumps([{"toolResult": {"toolUseId": "1", "content": RAIN}}]),
    },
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
        RecordedMessage("system", (Content("text", "Be brief."),)),
        RecordedMessage("user", (Content("text", "Hi"),)),
    ]


@pytest.mark.parametrize("name", REPLIES)
def test_replies_that_call_a_tool(name):
    [message] = messages_in(json.dumps(REPLIES[name]))
    [call] = message.parts
    assert (message.role, call.name, json.loads(call.arguments)) == (
        "assistant",
        "weather",
        ARGUMENTS,
    )
    assert reply_in(json.dumps(REPLIES[name])) == ""


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_is_never_the_users_question(name):
    recorded = json.dumps([{"role": "user", "content": "Weather?"}, RESULTS[name]])
    question, result = messages_in(recorded)
    assert (question.origin, result.origin) == ("user", "program")
    assert result.parts == (Result("1", "Rain"),)
    assert request_in(recorded) == "Weather?"


def test_a_programs_reminder_is_not_the_users_words():
    texts = ["Fix it", "<system-reminder>Be good</system-reminder>"]
    recorded = {"new_message": {"role": "user", "parts": [{"text": each} for each in texts]}}
    assert request_in(json.dumps(recorded)) == "Fix it"


def test_a_failed_result_and_its_call_share_an_id():
    call, result = messages_in(
        [
            {"type": "ai", "tool_calls": [{"id": "7", "name": "sql", "args": {}}]},
            {"type": "tool", "tool_call_id": "7", "content": "No table", "status": "error"},
        ]
    )
    assert (call.calls, result.results) == (
        [Call("7", "sql", "{}")],
        [Result("7", "No table", True)],
    )


def test_a_tools_schema_is_neither_a_call_nor_a_result():
    schema = {"type": "function", "function": {"name": "weather", "parameters": {}}}
    [message] = messages_in([{"role": "tool", "content": schema}])
    assert not message.calls + message.results


@pytest.mark.parametrize(
    "output",
    [
        "It rains.",
        {"choices": [{"text": "It rains."}]},
        [{"role": "assistant", "content": chunk} for chunk in ("It", " rains", ".")],
        {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "It rains."}]},
    ],
)
def test_the_reply_is_its_whole_text_and_no_more(output):
    assert reply_in(output if isinstance(output, str) else json.dumps(output)) == "It rains."


def test_the_page_gets_indented_json_and_no_images_bytes():
    blocks = [{"type": "tool_result", "content": '{"a": 1}'}, {"type": "image", "source": "AAAA"}]
    [shown] = page.messages_in([{"role": "user", "content": blocks}])
    assert shown["parts"] == [
        {"kind": "result", "text": '{\n  "a": 1\n}'},
        {"kind": "data", "text": "[image]"},
    ]


@pytest.mark.parametrize(
    "recorded",
    [None, "Hello", '[{"role": "us', '{"role": "admin", "id": 7}', "[" * 5_000],
    ids=range(5),
)
def test_other_text_holds_no_messages(recorded):
    assert messages_in(recorded) == []


@given(DOCUMENTS)
def test_any_document_gives_only_text(document):
    recorded = json.dumps(document)
    parts = [part for message in page.messages_in(recorded) for part in message["parts"]]
    texts = [
        request_in(recorded),
        reply_in(recorded),
        *(t for part in parts for t in part.values()),
    ]
    assert all(isinstance(text, str) for text in texts)


@pytest.mark.parametrize(
    "printed",
    [
        "ChatMessage(role=<MessageRole.USER: 'user'>, content=[{'type': 'text', 'text': "
        '"It\'s <b> a=1"}], raw=<Reply object at 0x7f>, usage=Usage(total=3))',
        "RunMessages(messages=[Message(role='user', content=\"It's <b> a=1\")], extra=None)",
        "role='user' content=\"It's <b> a=1\" name=None metrics=Metrics(time=None, tokens=0)",
    ],
)
def test_messages_as_python_prints_them(printed):
    [message] = messages_in({"messages": [printed]})
    assert message.request == "It's <b> a=1"


@pytest.mark.parametrize(
    "apart",
    [
        {"output": '{"instructions": "Be brief.", "output": []}'},
        {
            "attributes": {
                "gen_ai.system_instructions": '[{"type": "text", "content": "Be brief."}]'
            }
        },
    ],
)
def test_a_system_prompt_that_was_recorded_apart(apart):
    call = span("chat", input='[{"role": "user", "content": "Hi"}]', **apart)
    assert [(each.role, each.texts) for each in prompt_of(call)] == [
        ("system", ["Be brief."]),
        ("user", ["Hi"]),
    ]


def test_a_prompt_that_was_joined_into_lines():
    found = "name: Ann\nuser: ann\nsystem: billing"
    text = f"developer: Be brief.\nAnd kind.\nHuman: Who?\nassistant: None\ntool: {found}\nAI: Ann."
    assert [(each.role, each.parts) for each in prompt_of(span("chat", input=text))] == [
        ("system", (Content("text", "Be brief.\nAnd kind."),)),
        ("user", (Content("text", "Who?"),)),
        ("assistant", ()),
        ("tool", (Result("", found),)),
        ("assistant", (Content("text", "Ann."),)),
    ]
    assert prompt_of(span("chat", input="Sum this up.\nuser: Hi")) == []
