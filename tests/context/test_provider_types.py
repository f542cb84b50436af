"""Each type of block and item that the SDKs list has a decided treatment, and a new one is safe."""

import pytest
from anthropic import types as anthropic
from anthropic.types import beta as anthropic_beta
from openai.types import beta as openai_beta
from openai.types import chat, responses

from midfold import Session
from midfold.formats import openai_responses, server_tools
from midfold.formats.anthropic import THINKING
from midfold.formats.content import TEXT_PARTS
from midfold.formats.media import MEDIA_PARTS
from tests.context.histories import reply, turns, user
from tests.support.provider_schemas import kinds_in

LISTS = {
    "anthropic": anthropic.MessageParam,
    "anthropic replies": anthropic.ContentBlock,
    "anthropic beta": anthropic_beta.BetaMessageParam,
    "anthropic beta replies": anthropic_beta.BetaContentBlock,
    "chat": chat.ChatCompletionMessageParam,
    "responses": responses.ResponseInputItemParam,
    "responses replies": responses.ResponseOutputItem,
    "responses beta": openai_beta.BetaResponseInputItemParam,
    "responses beta replies": openai_beta.BetaResponseOutputItem,
}
CLIENT_CALLS = set(openai_responses.STAND_INS)
SERVER_TOOLS = ["advisor", "web_search", "web_fetch", "code_execution", "tool_search"]
SERVER_TOOLS += ["bash_code_execution", "text_editor_code_execution"]
TREATMENTS = {
    "text, which can be shrunk": {*TEXT_PARTS, "message", "search_result"},
    "media, which is kept or left out": {*MEDIA_PARTS, "web_search_result"},
    "the client's call and its result": {
        *("tool_use", "tool_result", *CLIENT_CALLS),
        *(f"{kind}_output" for kind in CLIENT_CALLS),
    },
    "the server's call and its result": {
        *(*server_tools.CALLS, *server_tools.WHOLE_CALLS, *server_tools.OUTPUTS),
        *(f"{name}_tool_result" for name in (*SERVER_TOOLS, "mcp")),
        openai_responses.APPROVAL,
    },
    "inside a server's result, where each text can be shrunk": {
        *(f"{name}_tool_result_error" for name in SERVER_TOOLS),
        *(
            f"text_editor_code_execution_{verb}_result"
            for verb in ("view", "create", "str_replace")
        ),
        *("advisor_result", "advisor_redacted_result", "web_fetch_result"),
        *("code_execution_result", "encrypted_code_execution_result", "code_execution_output"),
        *("bash_code_execution_result", "bash_code_execution_output"),
        "tool_search_tool_search_result",
    },
    "state, which stays while it is in force": {
        *("compaction", "tool_addition", "tool_removal", "additional_tools"),
        *openai_responses.SETTINGS,
    },
    "thinking": {*THINKING, "reasoning", "reasoning_text", "summary_text"},
    "whole with its step": {
        *("refusal", "fallback", "container_upload", "browser_state", "item_reference"),
        *("agent_message", "encrypted_content", "compaction_trigger"),
        # The server lists or finds these tools again if they are missing.
        *("mcp_tool_listing", "mcp_list_tools", "tool_reference"),
    },
}


@pytest.mark.parametrize("name", LISTS)
def test_each_type_that_an_sdk_lists_has_been_decided(name):
    listed = kinds_in(LISTS[name])
    assert len(listed) >= 5
    assert listed - set().union(*TREATMENTS.values()) == set()


@pytest.mark.parametrize(
    ("format", "message"),
    [
        ("anthropic", reply([{"type": "hologram", "depth": "far " * 50}])),
        ("openai", reply([{"type": "hologram", "depth": "far " * 50}])),
        ("openai-responses", {"type": "hologram", "id": "h", "depth": "far " * 50}),
        ("openai-responses", {"id": "msg_" + "1" * 200}),
    ],
)
def test_an_unknown_type_is_counted_sent_as_it_is_and_can_be_read_back(format, message):
    session, messages = Session(1_500, format=format), [user("Go."), message, user("And?")]
    view = session.fit(messages)
    assert view.messages[1] is message
    assert view.tokens > 60
    assert message not in session.fit([*messages, *turns(30, format=format)]).messages
    assert "far far" in (whole := session.recall(ref="m1.json")) or "msg_111" in whole


def test_a_new_server_tool_and_a_new_item_of_the_developer_are_known_by_their_form():
    use = {"type": "dream_tool_use", "id": "d1", "input": {}}
    result = {"type": "dream_tool_result", "tool_use_id": "d1", "content": "sheep " * 9_000}
    view = Session(1_000, format="anthropic").fit([user("Go."), reply([use, result])])
    assert view.messages[1]["content"][1]["content"].startswith("sheep")
    item = {"type": "persona_update", "role": "developer", "persona": "terse"}
    history = [*turns(1, format="openai-responses"), item, *turns(30, 1, "openai-responses")]
    assert item in Session(1_500, format="openai-responses").fit(history).messages
