import copy

from midfold import Session
from tests.context.histories import replay, reply, text_of, turns, user


def thoughtful(count):
    messages = turns(count, format="anthropic")
    for number, message in enumerate(messages):
        if message["role"] == "assistant":
            blocks = message["content"]
            blocks = [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks
            thinking = {"type": "thinking", "thinking": "Let me see.", "signature": f"sig{number}"}
            messages[number] = reply([thinking, *blocks])
    return messages[:-1]


def test_a_fold_drops_the_thinking_that_it_voids_but_not_the_newest():
    messages = thoughtful(30)
    view = Session(3_000, format="anthropic").fit(messages)
    replies = [message for message in view.messages if message["role"] == "assistant"]
    assert len(replies) > 1
    assert replies[-1] is messages[-2]
    assert "Let me see." not in text_of(replies[:-1])


def test_a_provider_that_refuses_the_newest_thinking_too_gets_none():
    session, messages = Session(3_000, format="anthropic"), thoughtful(30)
    session.fit(messages)
    assert session.overflowed("messages.5.content.0: Invalid `signature` in `thinking` block")
    assert "Let me see." not in text_of(session.fit(messages).messages)


def test_a_moving_cache_mark_changes_no_fold():
    messages = turns(30, format="anthropic")
    plain = replay(Session(1_500, format="anthropic"), messages)
    session = Session(1_500, format="anthropic")
    for expected in plain:
        marked = copy.deepcopy(messages[: len(expected.decisions)])
        blocks = marked[-1]["content"]
        blocks = [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks
        marked[-1] = user([*blocks[:-1], {**blocks[-1], "cache_control": {"type": "ephemeral"}}])
        assert session.fit(marked).messages == [*expected.messages[:-1], marked[-1]]
