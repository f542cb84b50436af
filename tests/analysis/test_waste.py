"""Each detector, on faults and on their innocent look-alikes, in conventions of several kinds."""

from random import Random

import pytest

from midfold.traces.analysis import scan
from tests.analysis.building import for_number, in_a_row, span

ROOT = [span("root", ms=100_000)]


def llm_calls(sizes, **fields):
    fields = {"kind": "llm", "model": "m", "input": lambda n: f"prompt {n}", **fields}
    return in_a_row(len(sizes), "chat", every=20, input_tokens=lambda n: sizes[n], **fields)


def steps(count, name="search", start=8, **fields):
    return in_a_row(count, name, every=20, start=start, **{"kind": "tool", **fields})


def wrapped(spans):
    """Each in a step of its own, as graph frameworks record them."""
    wrappers = [
        s._replace(span_id=f"w{s.span_id}", name=f"step {n}", kind="chain", is_error=False)
        for n, s in enumerate(spans)
    ]
    return wrappers + [s._replace(parent_id=f"w{s.span_id}") for s in spans]


def with_sibling(name, spans):
    """One more span in each wrapper."""
    return spans + [
        s._replace(span_id=f"{name}{s.span_id}", parent_id=s.span_id, name=name, kind="internal")
        for s in spans
        if s.kind == "chain"
    ]


def words(n):
    return "abcdefghijklmnopqrstuvwxyz"[n] * 3


THINKING = llm_calls([900] * 9)
FAULTS = {
    "retry_storm": [
        in_a_row(6, "charge", error="503"),
        in_a_row(12, "GET", kind="client", error=lambda n: n < 11 and "timeout"),
        in_a_row(5, "fetch", kind="tool", input="same", error="busy"),
        in_a_row(5, "fetch", kind="tool", input=words, error="Read timed out"),
        wrapped(in_a_row(6, "charge", error="503")),
        in_a_row(12, "GET", kind="client", attributes={"http.status_code": 429}),
        in_a_row(5, "fetch", input=words, error="ECONNREFUSED 10.0.0.1"),
        in_a_row(5, "fetch", input=words, error="ThrottlingException"),
        in_a_row(6, "charge", parent="lost", error="503"),
        with_sibling("sleep", wrapped(in_a_row(6, "charge", error="503"))),
    ],
    "n_plus_one": [
        in_a_row(12, "SELECT", kind="client"),
        in_a_row(30, "loadAuthor"),
        in_a_row(30, "pg", attributes=lambda n: {"db.statement": f"SELECT a WHERE id = {n}"}),
        in_a_row(15, "GET", attributes=lambda n: {"url.full": f"http://shop/items/{n}?x=y"}),
        in_a_row(15, "GET", attributes=lambda n: {"url.path": f"/v2/user/u{n}/cart"}),
        in_a_row(15, "GET", attributes=lambda n: {"url.path": f"/users/{words(n)}"}),
        in_a_row(15, "price", kind="tool", input=lambda n: f"item {n}"),
        wrapped(in_a_row(15, "stock", kind="client")),
        with_sibling("render", wrapped(in_a_row(15, "stock", kind="client"))),
        in_a_row(48, "pg", attributes=lambda n: {"db.statement": f"SELECT {words(n % 4)}"}),
        in_a_row(15, "GET", attributes=lambda n: {"url.full": f"/users/{n}/posts?page=1"}),
    ],
    "agent_loop": [
        THINKING + steps(5, input="q"),
        THINKING + steps(6, "tool.search", kind="internal", input="q"),
        THINKING + wrapped(steps(6, input="q")),
        THINKING + steps(4, input="q") + steps(4, "open", start=14, input="page"),
        THINKING + steps(9),
        llm_calls([900] * 9, input="the same"),
    ],
    "context_growth": [
        llm_calls([1000 * 2**n for n in range(6)]),
        llm_calls([2000 + 3000 * n for n in range(10)], kind="client"),
        llm_calls([500, 1500, 1450, 4000, 9000, 16000]),
        llm_calls([50_000 + 8000 * n for n in range(10)]),
    ],
}
INNOCENT = [
    in_a_row(30, "query", kind="client", every=0),
    in_a_row(5, "SELECT", kind="client"),
    in_a_row(40, "render_row"),
    in_a_row(15, "GET", kind="client", attributes=lambda n: {"url.full": f"/items?page={n}"}),
    in_a_row(20, "queue.dequeue", kind="server"),
    in_a_row(20, "GET", kind="client", attributes=lambda n: {"http.url": f"/{words(n)}"}),
    THINKING + steps(9, input=lambda n: f"q{n}"),
    THINKING + steps(5, "test", input="all") + steps(5, "edit", start=14, input=words),
    llm_calls([900 + 300 * n for n in range(12)]) + steps(12, input=words),
    llm_calls([300, 310, 320, 330, 30_000]),
    llm_calls([40_000] * 6),
]


@pytest.mark.parametrize(
    ("kind", "spans"), [(kind, spans) for kind, cases in FAULTS.items() for spans in cases]
)
def test_a_fault_makes_one_finding(holding, kind, spans):
    assert [finding.kind for finding in scan(holding(ROOT, spans))] == [kind]


@pytest.mark.parametrize("spans", INNOCENT)
def test_a_look_alike_makes_none(holding, spans):
    assert scan(holding(ROOT, spans)) == []


@pytest.mark.parametrize(
    "spans",
    [
        in_a_row(3, "charge", error=lambda n: n < 2 and "503"),
        in_a_row(8, "charge", every=0, error="503"),
        in_a_row(8, "parse", input=words, error="bad row"),
    ],
)
def test_a_retry_or_two_and_failures_side_by_side_are_only_errors(holding, spans):
    assert [finding.kind for finding in scan(holding(ROOT, spans))] == ["error"]


def test_a_storm_that_fails_its_caller_is_an_error_too(holding):
    store = holding([span("root", ms=99, error="gave up")], in_a_row(6, "charge", error="503"))
    assert [(f.kind, f.count) for f in scan(store)] == [("error", 6), ("retry_storm", 6)]


def test_a_model_that_keeps_calling_a_failing_tool_is_a_loop_and_not_a_storm(holding):
    store = holding(ROOT, THINKING, steps(5, input="q", error="no such file"))
    assert [finding.kind for finding in scan(store)] == ["error", "agent_loop"]


@pytest.mark.parametrize(("sessions", "expected"), [("aaaaaaaa", 1), ("abcdefgh", 0)])
def test_a_prompt_that_grows_over_the_traces_of_a_session(holding, sessions, expected):
    for n, call in enumerate(llm_calls([1000 + 4000 * n for n in range(8)])):
        root = span("root", ms=200, session_id=sessions[n])
        store = holding([each._replace(trace_id=f"t{n}") for each in (root, call)])
    title = 'The prompt of "chat" in shop grew from 1,000 to 29,000 tokens over 8 traces'
    assert [f.title.startswith(title) for f in scan(store)] == [True] * expected


def requests(times, **fields):
    return [
        each
        for n, ms in enumerate(times)
        for each in (
            span(f"r{n}", None, 0, ms + 5, name="request", trace=f"t{n}"),
            span(f"q{n}", f"r{n}", 1, ms, name="rank", trace=f"t{n}", **for_number(n, fields)),
        )
    ]


def test_an_outlier_is_blamed_on_the_span_that_was_slow_and_not_its_parent(holding):
    [finding] = scan(holding(requests([20 + n for n in range(30)] + [900])))
    assert (finding.kind, finding.span_ids) == ("latency_outlier", ("q30", "r30"))


def test_a_long_tail_is_not_an_outlier(holding):
    rng = Random(1)
    assert scan(holding(requests([200 * rng.lognormvariate(0, 0.9) for _ in range(1000)]))) == []


def test_a_long_reply_is_not_an_outlier(holding):
    times = [400] * 20 + [8000]
    assert scan(holding(requests(times, kind="llm", output_tokens=lambda n: times[n] // 20))) == []


def test_a_slow_address_is_not_an_outlier_among_quick_ones(holding):
    def address(n):
        return {"http.url": "https://llm.example/chat" if n == 20 else "http://cache/get"}

    calls = in_a_row(21, "POST", every=0, attributes=address)
    calls[20] = calls[20]._replace(duration_ns=2 * 10**9)
    assert scan(holding(ROOT, calls)) == []
