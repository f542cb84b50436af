"""The counter, and how a provider's usage and errors correct it."""

import base64
import json
import random
import uuid

import pytest
import toktok

from midfold import BudgetTooSmall, Session
from midfold.text.tokens import estimate
from tests.context.histories import reply, system, tool_step, turns, user

rng = random.Random(7)
TEXTS = {
    "prose": "The checkout service timed out because its connection pool was exhausted. " * 20,
    "hex": " ".join(rng.randbytes(8).hex() for _ in range(200)),
    "uuid": json.dumps([str(uuid.UUID(bytes=rng.randbytes(16))) for _ in range(100)]),
    "base64": base64.b64encode(rng.randbytes(3_000)).decode(),
    "json": json.dumps(turns(10), indent=2),
    "escaped json": json.dumps(json.dumps(turns(10))),
    "numbers": ", ".join(f"{rng.random() * 1e6:.4f}" for _ in range(200)),
    "german": "Die Verbindung zur Datenbank wurde nach dreißig Sekunden unterbrochen. " * 20,
}


@pytest.mark.parametrize("kind", TEXTS)
def test_the_estimate_is_high_but_not_by_much(kind):
    true = toktok.batch_count([TEXTS[kind]], "o200k_base")[0]
    assert true <= estimate(TEXTS[kind]) <= 1.4 * true


def test_a_callers_counter_is_used():
    assert Session(100, count_tokens=len).fit([user("12345")]).tokens == 5 + 4


def test_higher_usage_shrinks_later_views():
    session, messages = Session(4_000), turns(18)
    first = session.fit(messages)
    assert first.messages == messages
    session.observe(input_tokens=2 * first.tokens)
    second = session.fit(messages)
    assert 2 * Session(4_000).fit(second.messages).tokens <= second.tokens <= 4_000


def test_lower_usage_is_believed_for_the_text_that_was_sent():
    session, messages = Session(8_000), turns(18)
    first = session.fit(messages)
    session.observe(input_tokens=int(0.8 * first.tokens))
    assert 0.8 * first.tokens <= session.fit(messages).tokens < 0.85 * first.tokens


def test_usage_that_leaves_out_cached_tokens_is_ignored():
    session, messages = Session(8_000), turns(18)
    first = session.fit(messages)
    session.observe(input_tokens=12)
    assert session.fit(messages).tokens == first.tokens


@pytest.mark.parametrize("passes", [2, 5])
def test_usage_that_is_summed_over_a_servers_passes_changes_no_count(passes, tmp_path):
    session, messages = (
        Session(8_000, format="anthropic", store=tmp_path / "log.db"),
        turns(9, 0, "anthropic")[:-1],
    )
    session.observe(passes * session.fit(messages).tokens)
    use = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    result = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}
    messages += [reply([use, result]), user("Thanks.")]
    expected = Session(8_000, format="anthropic").fit(messages).tokens
    assert session.fork().fit(messages).tokens == session.fit(messages).tokens == expected


@pytest.mark.parametrize("reported", [-1, 0, 3_000, 10**9, float("inf"), float("nan")])
def test_no_report_of_usage_locks_a_conversation(reported):
    session, messages = Session(2_000), [system("Follow this rule. " * 250), user("Hello")]
    session.fit(messages)
    session.observe(reported)
    assert session.fork().fit(messages).messages == session.fit(messages).messages == messages


def test_other_errors_are_not_overflows():
    session = Session(4_000)
    session.fit(turns(1))
    assert not session.overflowed(RuntimeError("Rate limit reached: 30000 tokens per min"))


def test_retries_shrink_and_end():
    session, messages = Session(6_000), turns(28)
    sizes = [session.fit(messages).tokens]
    while session.overflowed("context_length_exceeded"):
        sizes.append(session.fit(messages).tokens)
    assert len(sizes) == 4
    assert sizes == sorted(set(sizes), reverse=True)


def test_what_an_overflow_taught_outlives_the_process(tmp_path):
    session = Session(6_000, store=tmp_path / "log.db")
    refused = session.fit(turns(28))
    assert session.overflowed(f"prompt is too long: {refused.tokens} tokens > 3000 maximum")
    session.observe(session.fit(turns(28)).tokens)
    restarted = Session(6_000, store=tmp_path / "log.db")
    assert all(restarted.fit(turns(n)).tokens < 3_000 for n in range(29, 50))


def test_an_overflow_that_no_fold_can_cure_is_reported_and_forgotten():
    session, messages = Session(6_000), [system("Follow this rule. " * 200), user("Hello")]
    session.fit(messages)
    assert session.overflowed("prompt is too long: 900 tokens > 500 maximum")
    with pytest.raises(BudgetTooSmall):
        session.fit(messages)
    assert session.fit(messages).messages == messages


def test_credit_lapses_when_the_observed_text_is_shrunk():
    session, messages = Session(60_000), [user("Go."), *tool_step(["a line of text\n" * 4_000])]
    session.observe(int(0.8 * session.fit(messages).tokens))
    view = session.fit(messages, budget=2_000)
    assert view.tokens == Session(60_000).fit(view.messages).tokens


def test_what_was_learned_outlives_a_changed_system_prompt():
    session = Session(8_000)
    first = session.fit([system("It is 09:00."), *turns(10)])
    session.observe(2 * first.tokens)
    assert session.fit([system("It is 09:01."), *turns(10)]).tokens >= 2 * first.tokens


def test_a_counter_may_return_fractions():
    session = Session(500, count_tokens=lambda text: len(text) / 4)
    session.fit([user("Go."), *tool_step(["word " * 5_000])])
    assert "offset=" in session.recall(ref="m2")
