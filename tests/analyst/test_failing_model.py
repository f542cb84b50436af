"""Replies that are cut off, streams that break, and servers that keep silent or cut the prompt."""

import json
from contextlib import ExitStack
from dataclasses import replace

import pytest

from midfold import Memory, MidfoldError
from midfold.analyst import events
from midfold.analyst.analyst import Analyst, Workspace
from midfold.analyst.conversations import Conversations
from midfold.models import SMALL, open_model, watching
from midfold.notices import Retrying, Waiting
from midfold.store import open_database
from tests.analyst.shop import INVENTED, QUERY
from tests.support.provider import call, fail, say

pytestmark = pytest.mark.anyio
HALF = f"Span {QUERY} failed since the zeppelin"
every_api = pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
streamed_or_not = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture
def start(provider, shop, monkeypatch):
    def start(api="chat", window=8192, **changes):
        monkeypatch.setenv("OPENAI_BASE_URL", provider.openai_url)
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        spec, url = {
            "chat": ("openai:test", provider.openai_url),
            "responses": ("openai:gpt-6.1-sol", None),
            "anthropic": ("anthropic:claude-opus-5-5", provider.url),
        }[api]
        model = replace(stack.enter_context(open_model(spec, url, window)), **changes)
        database = open_database(None)
        return Analyst(Workspace(model, shop, database, Memory(database)), "monday")

    with ExitStack() as stack:
        yield start


def of_kind(kind, seen):
    return [event for event in seen if isinstance(event, kind)]


@every_api
@streamed_or_not
async def test_a_cut_off_answer_says_so_and_is_never_remembered(start, provider, api, stream):
    provider.script = [say(HALF, ends="length"), "The balloon did."]
    analyst = start(api)
    answer = await analyst.ask("What failed?", stream=stream)
    assert answer.cut_off and answer.text.startswith(HALF) and "[Cut off: " in answer.text
    assert not (await analyst.ask("Go on.")).cut_off
    assert analyst.memory.search("balloon") and not analyst.memory.search("zeppelin")
    assert Conversations(analyst.workspace.database).turns("monday")[0].answer == answer


async def test_a_marked_answer_stands_if_its_correction_is_cut_off(start, provider):
    provider.script = [f"Span {INVENTED} failed.", say(HALF, ends="length")]
    answer = await start().ask("What failed?")
    assert (answer.unverified, answer.cut_off) == ((INVENTED,), False)


async def test_a_subagents_cut_off_report_says_so(start, provider):
    provider.script = [call("delegate", task="Look."), say(HALF, ends="length"), "Unknown."]
    await start().ask("What failed?")
    assert "[Cut off: " in provider.requests[-1].last.text


@every_api
async def test_a_stream_that_just_closes_is_asked_for_again(start, provider, api):
    provider.script = [call("overview"), say(HALF, ends="closed"), "The whole answer."]
    analyst, seen = start(api), []
    answer = await analyst.ask("What failed?", seen.append, stream=True)
    assert answer.text == "The whole answer."
    assert of_kind(events.Text, seen) and len(of_kind(Retrying, seen)) == 1
    assert provider.requests[-1].messages == provider.requests[-2].messages


@every_api
@pytest.mark.parametrize(
    ("reply", "stream"),
    [(say(HALF, delay=60), False), (say(HALF, delay=60), True), (say(HALF, ends="stalled"), True)],
)
async def test_silence_is_shown_and_then_given_up_on(
    start, provider, monkeypatch, api, reply, stream
):
    monkeypatch.setenv("MIDFOLD_MODEL_TIMEOUT", "1")
    monkeypatch.setattr(watching, "NOTICE_SECONDS", 0.05)
    provider.script = reply
    analyst, seen = start(api), []
    with pytest.raises(MidfoldError, match=r"sent nothing for 1 s.*MIDFOLD_MODEL_TIMEOUT"):
        await analyst.ask("What failed?", seen.append, stream)
    assert {event.limit for event in of_kind(Waiting, seen)} == {1}
    [turn] = Conversations(analyst.workspace.database).turns("monday")
    assert turn.status == "failed" and "Waiting" not in json.dumps(turn.events)


@streamed_or_not
async def test_each_retry_is_an_event(start, provider, stream):
    provider.script = [fail(429, retry_after=0.01), fail(503, retry_after=0.02), "At last."]
    seen = []
    assert (await start().ask("What failed?", seen.append, stream)).text == "At last."
    assert of_kind(Retrying, seen) == [
        Retrying("test", "answered 429", 0.01, 1, 5),
        Retrying("test", "answered 503", 0.02, 2, 5),
    ]


async def test_a_long_wait_is_left_to_the_user(start, provider):
    provider.script = [fail(429, retry_after=3600)]
    with pytest.raises(MidfoldError, match="asks for a wait of 3,600 s"):
        await start().ask("What failed?")


@streamed_or_not
async def test_an_answer_to_a_silently_cut_prompt_is_not_used(start, provider, stream):
    def cutting(request):
        is_cut, request.tokens = request.tokens > 4096, min(request.tokens, 4096)
        return "From half a prompt." if is_cut else "So it seems. " * 200

    provider.script = cutting
    analyst = start(window=16_000)
    for _ in range(7):
        assert "half" not in (await analyst.ask("How is payments?", stream=stream)).text
    assert any(request.tokens == 4096 for request in provider.requests)


@streamed_or_not
async def test_text_in_place_of_a_required_call_is_not_the_answer(start, provider, stream):
    provider.script = ["No", "A guess, made without the data.", "From the data."]
    answer = await start(profile=SMALL).ask("What failed?", stream=stream)
    assert answer.text == "From the data." and QUERY in provider.requests[-1].text


@pytest.mark.parametrize("api", ["responses", "anthropic"])
async def test_the_prompt_cache_hits_across_folds_and_is_priced(start, provider, api):
    provider.script = "So it seems. " * 150
    analyst = start(api, window=6000)
    answers = [await analyst.ask("How is payments?") for _ in range(12)]
    pairs = list(zip(provider.requests, provider.requests[1:], strict=False))
    folds = [new for old, new in pairs if new.messages[: len(old.messages)] != old.messages]
    assert 0 < len(folds) < len(pairs) / 2
    first = provider.requests[0]
    for old, new in pairs:
        assert new.cached >= 0.85 * (first if new in folds else old).tokens
    assert [it.usage.cached_tokens for it in answers] == [it.cached for it in provider.requests]
    assert 0 < answers[1].usage.cost < answers[0].usage.cost
