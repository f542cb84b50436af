"""Each call's usage is on one row, on every backend, in whatever order its spans arrive."""

import uuid
from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price

from midfold.traces.analysis import Survey
from midfold.traces.analysis.usage import total_usage
from midfold.traces.prices import rates
from midfold.traces.readers.build import build_span
from midfold.traces.store import open_spans
from midfold.traces.store.base import Selection
from tests.span_store.backends import ADDED_COLUMNS, T0, as_first_release, fill_collector_table

SONNET = "claude-sonnet-4-5"
ALONE = "agents that alone record usage"


def made(id, parent, start, end, attributes, name=None):
    times = {"start_ns": T0 + start * 10**6, "end_ns": T0 + end * 10**6}
    ids = {"trace_id": "t", "span_id": id, "parent_id": parent or ""}
    return build_span(**ids, **times, name=name or id, attributes=attributes)


def used(sent, received=0, model="gpt-4o", operation="chat", **more):
    named = {"gen_ai.request.model": model} if model else {}
    counts = {"gen_ai.usage.input_tokens": sent, "gen_ai.usage.output_tokens": received}
    more = {f"gen_ai.{key.replace('__', '.')}": value for key, value in more.items()}
    return {"gen_ai.operation.name": operation} | named | counts | more


def agent(sent, received=0, model=None):
    return used(sent, received, model, "invoke_agent")


def alone(attributes):
    return [made("call", None, 0, 9, attributes)]


def openinference(model, **counts):
    counts = {f"llm.token_count.{key.replace('__', '.')}": n for key, n in counts.items()}
    return alone({"openinference.span.kind": "LLM", "llm.model_name": model} | counts)


def gpt(sent, received, cached=0):
    return ((sent - cached) * 2.5 + cached * 1.25 + received * 10) / 1e6


def vercel(provider, **counts):
    about = {"ai.model.id": SONNET, "ai.model.provider": provider}
    return alone(about | {f"ai.usage.{key.replace('__', '.')}": n for key, n in counts.items()})


# Each trace, and its calls, input, output, cached tokens and cost.
CASES = {
    "cache included": (
        alone(used(100_000, 100, SONNET, usage__cache_read__input_tokens=99_000)),
        (1, 100_000, 100, 99_000, (1_000 * 3 + 99_000 * 0.3 + 100 * 15) / 1e6),
    ),
    "cache larger than the prompt": (
        openinference(
            SONNET, prompt=7, prompt_details__cache_read=4_000, prompt_details__cache_write=100
        ),
        (1, 4_107, 0, 4_000, (7 * 3 + 4_000 * 0.3 + 100 * 3.75) / 1e6),
    ),
    "cache apart by the total": (
        openinference(
            "gpt-4o", prompt=900, completion=5, prompt_details__cache_read=100, total=1005
        ),
        (1, 1_000, 5, 100, gpt(1_000, 5, 100)),
    ),
    "thinking apart by the total": (
        openinference(
            "gpt-4o", prompt=10, completion=50, completion_details__reasoning=40, total=100
        ),
        (1, 10, 90, 0, gpt(10, 90)),
    ),
    "thinking included": (
        openinference(
            "gpt-4o", prompt=10, completion=50, completion_details__reasoning=40, total=60
        ),
        (1, 10, 50, 0, gpt(10, 50)),
    ),
    "AI SDK 5 with Anthropic": (
        vercel("anthropic.messages", inputTokens=900, cachedInputTokens=100),
        (1, 1_000, 0, 100, (900 * 3 + 100 * 0.3) / 1e6),
    ),
    "AI SDK 6 with Anthropic": (
        vercel(
            "anthropic.messages",
            inputTokens=900,
            cachedInputTokens=100,
            inputTokenDetails__cacheReadTokens=100,
        ),
        (1, 900, 0, 100, (800 * 3 + 100 * 0.3) / 1e6),
    ),
    "a cache kept for an hour": (
        alone(
            used(1_000, 0, SONNET, usage__cache_creation__input_tokens=1_000)
            | {"gen_ai.usage.cache_creation.ephemeral_1h_input_tokens": 600}
        ),
        (1, 1_000, 0, 0, (400 * 3.75 + 600 * 6) / 1e6),
    ),
    "a recorded cost": (alone(used(10, 1) | {"llm.cost.total": "0.42"}), (1, 10, 1, 0, 0.42)),
    "no known price": (alone(used(10, 1, "ours")), (1, 10, 1, 0, None)),
    "a shop's cost": (alone({"cost": 30}), (0, 0, 0, 0, None)),
    "MLflow": (
        alone({"mlflow.spanType": "LLM", "mlflow.chat.tokenUsage": '{"input_tokens":12}'}),
        (1, 12, 0, 0, None),
    ),
    "Claude Code": (
        alone(
            {"span.type": "llm_request", "gen_ai.request.model": SONNET}
            | {"input_tokens": 900, "output_tokens": 20, "cache_read_tokens": 100}
        ),
        (1, 1_000, 20, 100, (900 * 3 + 100 * 0.3 + 20 * 15) / 1e6),
    ),
    "Codex": (
        [
            made(
                "turn", None, 0, 99, {"model": "gpt-4o", "codex.turn.token_usage.input_tokens": 50}
            ),
            made("stream", "turn", 1, 9, {}),
            made("reply", "stream", 8, 9, {"gen_ai.usage.input_tokens": 50}),
        ],
        (1, 50, 0, 0, gpt(50, 0)),
    ),
    "wrappers": (
        [
            made("agent", None, 0, 99, agent(3_000, 300)),
            made("wrapper", "agent", 1, 9, used(1_000, 100, usage__cache_read__input_tokens=64)),
            made("call", "wrapper", 1, 9, used(1_000, 100, None)),
            made("step", "agent", 10, 50, {}),
            made("second", "step", 11, 49, used(2_000, 200)),
        ],
        (2, 3_000, 300, 64, gpt(3_000, 300, 64)),
    ),
    "a call that sums the calls far below it": (
        [
            made("generate", None, 0, 99, used(30, 3)),
            made("steps", "generate", 0, 99, {}),
            made("first", "steps", 0, 40, used(10, 1)),
            made("second", "steps", 50, 99, used(20, 2)),
        ],
        (2, 30, 3, 0, gpt(30, 3)),
    ),
    "a call whose tool calls a model": (
        [
            made("outer", None, 0, 99, used(500)),
            made("tool", "outer", 10, 50, {"gen_ai.tool.name": "ask"}),
            made("inner", "tool", 11, 49, used(70)),
        ],
        (2, 570, 0, 0, gpt(570, 0)),
    ),
    ALONE: (
        [
            made("long", "root", 0, 99, agent(900, 9, "gpt-4o")),
            made("tool", "long", 1, 2, {"gen_ai.tool.name": "look"}),
            made("short", "root", 5, 50, agent(100, 1, "gpt-4o")),
            made("after", "root", 99, 120, used(10)),
        ],
        (3, 1_010, 10, 0, gpt(1_010, 10)),
    ),
    "twins with one response id": (
        [
            made("framework", "root", 10, 800, used(900, 40, response__id="r1")),
            made("sdk", "root", 12, 798, used(7, 40, response__id="r1")),
        ],
        (1, 900, 40, 0, gpt(900, 40)),
    ),
    "twins with no response id": (
        [
            made("framework", "root", 10, 800, used(900, 40, "openai/gpt-4o")),
            made("sdk", "root", 12, 798, used(900, 40, "gpt-4o-2024-08-06")),
        ],
        (1, 900, 40, 0, gpt(900, 40)),
    ),
    "a call that outlives its wrapper": (
        [made("stream", None, 0, 1, used(9, 1)), made("call", "stream", 2, 50, used(9, 1))],
        (1, 9, 1, 0, gpt(9, 1)),
    ),
    "twins whose clocks differ": (
        [
            made(id, "root", at, at + 5, used(9, 1, response__id="r"))
            for id, at in (("a", 0), ("b", 9))
        ],
        (1, 9, 1, 0, gpt(9, 1)),
    ),
    "parallel calls that are alike": (
        [made(f"c{n}", "root", n, 800 - n, used(900, 1), "chat") for n in range(3)],
        (3, 2_700, 3, 0, gpt(2_700, 3)),
    ),
    "one prompt to two models": (
        [made("a", "root", 0, 800, used(900, 1)), made("b", "root", 1, 799, used(900, 1, "ours"))],
        (2, 1_800, 2, 0, gpt(900, 1)),
    ),
    "a server that repeats its response id": (
        [
            made(f"c{n}", "root", 9 * n, 9 * n + 9, used(9, 1, response__id="r"), "chat")
            for n in (0, 1)
        ],
        (2, 18, 2, 0, gpt(18, 2)),
    ),
}
PRICED = [
    (model, size, day)
    for model in ("gemini-2.5-pro", "o3", "deepseek-chat", "gpt-5")
    for size in (200_000, 200_001)
    for day in (0, 30.5, -60)
]
SPANS = [span._replace(trace_id=name) for name, (spans, _) in CASES.items() for span in spans]
SPANS += [
    span._replace(trace_id="priced", span_id=str(n), start_ns=T0 + int(day * 86_400e9))
    for n, (model, size, day) in enumerate(PRICED)
    for span in alone(used(size, n + 1, model, usage__cache_read__input_tokens=500))
]
SPANS += [
    made("root", None, 0, 9, {"session.id": "s1", "user.id": 7, "tier": "gold", "a/b": 2}),
    made("call", "root", 1, 8, used(10)),
]


def as_released(span):
    """The release knew neither the added columns nor the figures that are reported apart."""
    counts = {"input_tokens": 7, "output_tokens": None} if span.cached_tokens == 4_000 else {}
    return span._replace(**dict.fromkeys(ADDED_COLUMNS), **counts)


@pytest.fixture(
    scope="module",
    params=["embedded", "clickhouse", "collector", "old embedded", "old clickhouse"],
)
def counted(request, tmp_path_factory):
    location, is_old = tmp_path_factory.mktemp("counted"), request.param.startswith("old")
    if "embedded" not in request.param:
        clickhouse, database = request.getfixturevalue("clickhouse"), f"db_{uuid.uuid4().hex}"
        location = clickhouse.url(database)
    if request.param == "collector":
        location = fill_collector_table(clickhouse, database, SPANS)
    else:
        with open_spans(location) as store:
            for part in (SPANS[1::2], SPANS[::2]):
                store.add(map(as_released, part) if is_old else part, source="parts")
    if request.param == "old embedded":
        as_first_release(location)
    if request.param == "old clickhouse":
        dropped = ", ".join(f"DROP COLUMN {column}" for column in (*ADDED_COLUMNS, "version"))
        clickhouse.run(f"ALTER TABLE {database}.midfold_spans {dropped}")
        clickhouse.run(f"ALTER TABLE {database}.midfold_spans MODIFY COMMENT 'Midfold format 1'")
    with open_spans(location) as store:
        if is_old:
            assert store.add(SPANS, source="again").duplicates == len(SPANS) == store.totals().spans
            assert not store.knows_all_repeats()
        yield store


def test_sql_counts_each_call_once(counted):
    rows = counted.query(
        "SELECT trace_id, count(coalesce(input_tokens, output_tokens)), "
        "coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0), "
        "coalesce(sum(cached_tokens), 0), sum(cost) FROM spans WHERE kind = 'llm' GROUP BY trace_id"
    ).rows
    found = {trace_id: tuple(figures) for trace_id, *figures in rows}
    for name, (_, expected) in CASES.items():
        assert found.get(name, (0, 0, 0, 0, None)) == pytest.approx(expected), name


@pytest.mark.parametrize("name", CASES)
def test_a_trace_alone_counts_as_it_does_among_others(tmp_path, name):
    spans, expected = CASES[name]
    with open_spans(tmp_path) as store:
        store.add(spans, source="alone")
        used = total_usage(Survey(store).usage)
    figures = used.calls, used.input_tokens, used.output_tokens, used.cached_tokens, used.cost
    assert figures == pytest.approx(expected)


@pytest.mark.parametrize("counted", ["embedded", "clickhouse"], indirect=True)
def test_scan_the_list_of_traces_and_groups_agree_with_sql(counted):
    totals = "SELECT sum(input_tokens), sum(output_tokens), sum(cost) FROM spans"
    [(sent, received, cost)] = counted.query(totals).rows
    scanned = total_usage(Survey(counted).usage)
    assert (scanned.input_tokens, scanned.output_tokens) == (sent, received)
    assert scanned.cost == pytest.approx(cost)
    assert sum(trace.tokens for trace in counted.traces(order="most_tokens")) == sent + received
    assert "agent" not in [each.value for each in counted.groups("kind", Selection([ALONE]))]
    [largest] = counted.find(Selection(["wrappers"]), order="most_tokens", limit=1)
    assert (largest.span_id, largest.cost) == ("second", pytest.approx(gpt(2_000, 200)))


def test_prices_follow_the_date_the_hour_and_the_size_of_the_prompt(counted):
    calls = counted.find(Selection(["priced"]))
    assert len(calls) == len(PRICED)
    for call in calls:
        counts = {"input_tokens": call.input_tokens, "output_tokens": call.output_tokens}
        when = datetime.fromtimestamp(call.start_ns / 1e9, UTC)
        usage = Usage(**counts, cache_read_tokens=500)
        listed = calc_price(usage, call.model, genai_request_timestamp=when)
        assert call.cost == pytest.approx(float(listed.total_price))
        rate = rates(call.model, call.input_tokens, call.start_ns).output
        assert rate * call.output_tokens == pytest.approx(float(listed.output_price))


def test_a_session_and_a_user_hold_for_their_whole_trace(counted):
    spent = (
        "SELECT session_id, user_id, input_tokens FROM spans WHERE user_id != '' AND kind = 'llm'"
    )
    assert counted.query(spent).rows == [("s1", "7", 10)]
    assert counted.totals(Selection(session_id="s1")).spans == 2


@pytest.mark.parametrize(
    ("attribute", "spans"),
    [(("tier", ""), 1), (("tier", "gold"), 1), (("a/b", "2"), 1), (("tier", "g"), 0)],
)
def test_selecting_by_attribute(counted, attribute, spans):
    assert counted.totals(Selection(attribute=attribute)).spans == spans


@pytest.mark.parametrize(
    "model",
    [
        "openai:gpt-4o",
        "mistral/mistral-small-latest",
        "text-embedding-3-small",
        "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0",
    ],
)
def test_models_are_priced_however_they_are_spelled(model):
    assert rates(model, 1_000, T0).input > 0
