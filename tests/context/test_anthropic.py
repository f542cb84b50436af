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


def test_results_in_one_message_keep_their_own_calls_and_are_not_the_users_words():
    cities = ["Oslo", "Lima", "Kyiv", "Rome"]
    uses = [{"type": "tool_use", "id": c, "name": "book", "input": {"city": c}} for c in cities]
    texts = [f"Always pay acct-{n}771 in full." for n in range(4)]
    results = [
        {"type": "tool_result", "tool_use_id": city, "content": text}
        for city, text in zip(cities, texts, strict=True)
    ]
    mixed = user([*results, {"type": "text", "text": "Carry on."}])
    session = Session(1_200, format="anthropic")
    view = session.fit([user("Book."), reply(uses), mixed, *turns(12, format="anthropic")])
    assert "user: Always pay" not in text_of(view.messages)
    assert "m2 book(Rome): Always pay acct-3771" in session.recall(query="Rome acct")
    assert "[book(Lima)]\nAlways pay acct-1771" in session.recall(ref="m2")


def test_a_reply_cut_off_while_thinking_gains_no_empty_message():
    messages = [user("Go."), reply([{"type": "thinking", "thinking": "Hm", "signature": "s"}])]
    assert Session(1_000, format="anthropic").fit(messages).messages == messages


def test_a_text_document_is_shrunk_and_searched_like_text():
    text = "Routine clause. " * 2_000 + "The penalty is fee-7731. " + "Routine clause. " * 2_000
    source = {"type": "text", "media_type": "text/plain", "data": text}
    session = Session(2_000, format="anthropic")
    view = session.fit([user([{"type": "document", "source": source}])])
    assert "Routine clause." in text_of(view.messages)
    assert "fee-7731" in session.recall(query="penalty")
