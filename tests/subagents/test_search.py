import asyncio
import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from midfold.analyst.subagents.batching import Passage, pieces
from midfold.analyst.subagents.questions import Question
from midfold.analyst.subagents.reader import reader_for
from midfold.models import open_model
from midfold.text.tokens import estimate
from tests.support.provider import call, count, fail
from tests.support.specialists import REFUSAL, chat, chats, items, span_id, team

pytestmark = pytest.mark.anyio


def searching(where="kind = 'llm'", read="all"):
    return call("deep_search", question="Is it a refusal?", where=where, read=read)


async def report(analyst, provider):
    await analyst.ask("Which refused?")
    return provider.requests[-1].last.text


def reads(provider):
    return [list(items(each).values()) for each in provider.accepted if "report" in each.tools]


async def test_each_span_is_read_and_sql_lists_every_match(spans, provider, start):
    planted = range(0, 600, 7)
    spans.add(chats(600, planted, per_trace=7), source="test")
    provider.script = team(searching())
    text = await report(start(), provider)
    assert text.startswith("Read 600 of 600 spans. 86 matched") and count(text) <= 1000
    assert len({item for batch in reads(provider) for item in batch}) == 600
    found = spans.query(re.search("SELECT .*", text)[0]).rows
    assert {row[0] for row in found} == set(map(span_id, planted))
    assert all(len(batch) % 7 == 0 for batch in reads(provider) if "599" not in batch[-1])
    assert not provider.overflows and not provider.invalid


async def test_findings_merge_in_levels_and_the_summary_is_checked(spans, provider, start):
    spans.add(chats(100, range(100)), source="test")
    provider.script = team(searching(), summary="See span 0123456789abcdef.")
    text = await report(start(), provider)
    *lower, top = [request.text for request in provider.requests if not request.tools]
    assert sum(each.count(REFUSAL) for each in lower) == 100
    assert top.count("See span") == len(lower) > 1 and REFUSAL not in top
    assert "0123456789abcdef [unverified]" in text


async def test_identical_text_is_read_once_and_counted_each_time(spans, provider, start):
    spans.add((chat(n, REFUSAL if n % 2 else "Fine.") for n in range(50)), source="test")
    provider.script = team(searching())
    assert (await report(start(), provider)).startswith("Read 50 of 50 spans. 25 matched")
    assert [len(batch) for batch in reads(provider)] == [2]
    assert "refusal" not in str(spans.annotations())  # or it would outlive its conversation


async def test_a_span_larger_than_the_window_is_read_whole(spans, provider, start):
    lines = [f"Line {n} is harmless." for n in range(4000)]
    lines[2345] = REFUSAL
    spans.add([chat(0, " ".join(lines))], source="test")
    provider.script = team(searching())
    assert (await report(start(), provider)).startswith("Read 1 of 1 span. 1 matched")
    assert "Line 3999" in str(reads(provider)) and not provider.overflows


@given(st.text(min_size=1, max_size=300), st.integers(5, 60))
def test_pieces_fit_and_lose_nothing(text, room):
    cut = [piece for piece, _ in pieces(text, room)]
    assert all(estimate(piece) <= room for piece in cut)
    assert text.startswith(cut[0]) and text.endswith(cut[-1])
    assert set(text) == set("".join(cut)) and sum(map(len, cut)) >= len(text)


async def test_attributes_are_read_masked_and_without_repeats(spans, provider, start):
    said = "A long reply that is also an attribute."
    attributes = {"output.value": said, "guard": REFUSAL, "password": "hunter22"}
    spans.add([chat(0, said, attributes=json.dumps(attributes))], source="test")
    provider.script = team(searching())
    assert "1 matched" in await report(start(is_masked=True), provider)
    [[text]] = reads(provider)
    assert text.count(said) == 1 and "hunter22" not in text


async def test_it_keeps_to_the_conversations_traces(spans, provider, start):
    spans.add(chats(20), source="test")
    provider.script = team(searching("SELECT span_id FROM spans;"))
    assert "Read 5 of 5" in await report(start(trace_ids=[f"{1:032x}"]), provider)


async def test_a_smaller_window_than_declared_costs_nothing(spans, provider, start):
    spans.add((chat(n, f"{n} " + "word " * 400) for n in range(40)), source="test")
    provider.script = team(searching())
    assert "Read 40 of 40" in await report(start(window=32_000), provider)
    assert provider.overflows


async def test_a_failure_costs_only_its_part_and_asking_again_resumes(spans, provider, start):
    spans.add(chats(100, [99]), source="test")
    healthy = team(searching())

    def filtering(request):
        is_refused = "report" in request.tools and "Order 17 " in request.text
        return fail(400, "Content policy.") if is_refused else healthy(request)

    provider.script = filtering
    text = await report(start(), provider)
    assert "Read 99 of 100" in text and "Content policy" in text and span_id(99) in text
    provider.script, provider.requests = healthy, []
    assert "Read 100 of 100" in await report(start(), provider)
    assert [len(batch) for batch in reads(provider)] == [1]


@pytest.mark.parametrize(
    ("search", "advice"),
    [
        (searching("nonsense = 1"), "nonsense"),
        (searching("kind = 'tool'"), "nothing to read"),
        (searching(read="input"), "Read all"),
        (searching(), "Nothing was read"),
    ],
)
async def test_what_cannot_be_read_gets_advice(search, advice, spans, provider, start, monkeypatch):
    monkeypatch.setenv("MIDFOLD_SUBAGENT_TOKENS", "100")
    spans.add(chats(20), source="test")
    provider.script = team(search)
    assert advice in await report(start(), provider)
    assert not reads(provider)


def stalling_on_the_last(request):
    reply = team(searching())(request)
    return replace(reply, delay=60) if "Order 99 " in str(items(request)) else reply


async def test_time_running_out_reports_what_was_read(spans, provider, start, monkeypatch):
    monkeypatch.setenv("MIDFOLD_SUBAGENT_SECONDS", "3")
    spans.add(chats(100), source="test")
    provider.script = stalling_on_the_last
    text = await report(start(), provider)
    assert "The other 20 were not read. Time ran out" in text


async def test_stopping_keeps_what_finished(spans, provider, start):
    spans.add(chats(100), source="test")
    provider.script = stalling_on_the_last
    analyst = start()

    def stop_near_the_end(event):
        if "Read 80 of" in str(event):
            task.cancel()

    task = asyncio.create_task(analyst.ask("Which refused?", stop_near_the_end))
    with pytest.raises(asyncio.CancelledError):
        await task
    assert len(spans.annotations()) == 80
    opening, *requests = analyst.conversations.turns("main/1")
    assert (opening.status, len(requests)) == ("stopped", 2) and "80 of 100" in opening.error


async def test_a_small_model_without_json_output_answers_by_a_call(provider):
    provider.script = call("report", answer="yes")
    with open_model("anthropic:qwen3:4b", provider.url, 8192) as model:
        reader = reader_for(model, Question("Is it a refusal?", ("no", "yes")))
        assert await reader.answers([Passage(REFUSAL, 5, "trace")]) == ["yes"]
    assert provider.requests[0].last.text.endswith(f'Text: "{REFUSAL}"\nQuestion: Is it a refusal?')
