"""The strict provider has to refuse what real ones refuse, or the other tests prove nothing."""

import anthropic
import openai
import pytest

from tests.support.provider import Provider, call, count, fail, together

USER = {"role": "user", "content": "Hello"}
FUNCTION = {"name": "f", "arguments": "{}"}
CHAT_CALL = {"role": "assistant", "tool_calls": [{"id": "a", "function": FUNCTION}]}
CHAT_RESULT = {"role": "tool", "tool_call_id": "a", "content": "1"}
ITEM_CALL = {"type": "function_call", "call_id": "a", **FUNCTION}
ITEM_RESULT = {"type": "function_call_output", "call_id": "a", "output": "1"}
USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]}
RESULT = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "1"}]}


def send(provider, api, messages, **options):
    if api == "anthropic":
        client = anthropic.Anthropic(base_url=provider.url, api_key="test", max_retries=0)
        return client.messages.create(model="m", max_tokens=9, messages=messages, **options)
    client = openai.OpenAI(base_url=provider.openai_url, api_key="test", max_retries=0)
    if api == "responses":
        return client.responses.create(model="m", input=messages)
    return client.chat.completions.create(model="m", messages=messages)


@pytest.mark.parametrize(
    ("api", "messages", "reason"),
    [
        ("chat", [USER, CHAT_RESULT], "must be a response to"),
        ("chat", [USER, CHAT_CALL, USER, CHAT_RESULT], "must be followed by tool messages"),
        ("responses", [USER, ITEM_RESULT], "No tool call found"),
        ("responses", [USER, ITEM_CALL], "No tool output found"),
        ("responses", [{"type": "reasoning", "id": "r", "summary": []}, USER], "following item"),
        ("anthropic", [USE, RESULT], "first message"),
        ("anthropic", [RESULT], "unexpected `tool_use_id`"),
        ("anthropic", [USER, USE, USER, RESULT], "immediately after"),
        ("anthropic", [{"role": "user", "content": " "}], "non-empty"),
    ],
)
def test_broken_rules_are_rejected(provider, api, messages, reason):
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match=reason):
        send(provider, api, messages)
    assert len(provider.invalid) == 1


def test_usage_is_true_and_an_overflow_leaves_the_script_alone():
    with Provider([fail(429), "Hi."], window=4 + count("Hello")) as provider:
        with pytest.raises(openai.RateLimitError):
            send(provider, "chat", [USER])
        with pytest.raises(anthropic.BadRequestError, match="too long: 7 tokens > 5 maximum"):
            send(provider, "anthropic", [USER, USER])
        assert send(provider, "chat", [USER]).usage.prompt_tokens == 5


def test_a_call_needs_the_reasoning_that_came_with_it(provider):
    provider.script = together(call("f"), thinking="Hm.")
    _, item = send(provider, "responses", [USER]).output
    with pytest.raises(openai.BadRequestError, match="required 'reasoning' item"):
        send(provider, "responses", [USER, item, ITEM_RESULT | {"call_id": item.call_id}])


def test_thinking_is_bound_to_its_prefix_on_request():
    with Provider(together(text="Hi.", thinking="Hm."), bind_thinking=True) as provider:
        reply = {"role": "assistant", "content": send(provider, "anthropic", [USER]).content}
        send(provider, "anthropic", [USER, reply, USER])
        edited = [USER | {"content": "Goodbye"}, reply, USER]
        with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
            send(provider, "anthropic", edited)
        drop = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
        assert send(provider, "anthropic", edited, thinking=drop).input_transformations
