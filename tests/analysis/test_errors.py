import pytest

from midfold.traces.analysis import scan
from midfold.traces.analysis.patterns import message_pattern
from tests.analysis.building import chain, in_a_row, span


def test_the_origin_of_500_nested_errors_is_first(holding):
    [finding] = scan(holding(chain(500, error="call failed")))
    assert finding.span_ids[:3] == ("s499", "s498", "s497")
    assert (finding.count, len(finding.span_ids)) == (1, 500)


@pytest.mark.parametrize("message", ["context canceled", "upstream failed", "it broke", True])
def test_the_origin_outranks_the_500_siblings_that_it_brought_down(holding, message):
    victims = in_a_row(500, "worker", every=0, ms=90, error=message)
    origin = span("disk", "root", 2, 5, error="no space left")
    findings = scan(holding([span("root", ms=100, error="failed"), *victims, origin]))
    assert findings[0].span_ids[0] == "disk"


def test_an_origin_that_ends_last_outranks_500_failures_that_point_upstream(holding):
    victims = in_a_row(500, "proxy", every=0, ms=50, error="upstream connect error")
    origin = span("disk", "root", 2, 90, error="no space left")
    findings = scan(holding([span("root", ms=100, error="failed"), *victims, origin]))
    assert findings[0].span_ids[0] == "disk"


def test_a_cascade_passes_through_a_span_with_no_status(holding):
    spans = [span("root", error="500"), span("proxy", "root"), span("db", "proxy", error="down")]
    assert [f.span_ids for f in scan(holding(spans))] == [("db", "root")]


def test_a_handled_error_is_not_blamed_for_a_later_one(holding):
    spans = [
        span("root", ms=100, error="out of memory"),
        span("load", "root", 1, 50),
        span("cache", "load", 2, 5, error="miss"),
        span("database", "load", 10, 30),
    ]
    assert [f.span_ids for f in scan(holding(spans))] == [("root",), ("cache",)]


@pytest.mark.parametrize(
    "message",
    [
        "upstream connect error or disconnect/reset before headers",
        "Transaction aborted: deadlock detected",
        "Could not resolve dependency numpy",
        True,
    ],
)
def test_an_error_that_a_retry_overcame_does_not_hide_the_fatal_one(holding, message):
    spans = [
        span("root", ms=100, error="HTTP 500"),
        *in_a_row(2, "cache", error=lambda n: n == 0 and "timeout"),
        span("pay", "root", 40, 50, error=message),
    ]
    assert [f.span_ids for f in scan(holding(spans))] == [("pay", "root"), ("cache-0",)]


def test_errors_group_across_traces_and_the_commonest_is_first(holding):
    timeouts = [
        span(f"a{n}", trace=f"t{n}", name=f"GET /users/{n}", error=f"timeout after {n}03 ms")
        for n in range(3, 7)
    ]
    findings = scan(holding(timeouts, [span("b", error="denied")]))
    assert [f.count for f in findings] == [4, 1]
    assert findings[0].signature == "error | shop | GET /users/# | timeout after # ms"


def test_an_error_with_no_message_takes_its_reason_from_attributes(holding):
    spans = [
        span(f"s{code}", trace=f"t{code}", name="GET", error=True, attributes={key: code})
        for key, code in (("http.status_code", 404), ("error.message", "refused"))
    ]
    assert {f.title for f in scan(holding(spans))} == {
        '"GET" in shop failed: "HTTP 404"',
        '"GET" in shop failed: "refused"',
    }


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("user 'ann' not found", "user 'bob' not found"),
        ("dial 10.0.0.1:5432 at 2026-01-02T03:04:05.678Z", "dial 10.9.8.7:5432 at 2026-11-12"),
        ("no route for /api/cart?x=y", "no route for /"),
        ("order 404 is locked (req_a81Kz)", "order 17 is locked (req_99bQ1)"),
        ("Traceback (most recent call last):\n  File a\nKeyError: 1", "KeyError: 2"),
    ],
)
def test_messages_that_differ_only_in_values_are_one(one, other):
    assert message_pattern(one) == message_pattern(other)


@pytest.mark.parametrize("form", ["HTTP {}", "{}", "Error code: {} - bad", "got {} Bad Thing"])
def test_http_statuses_stay_apart(form):
    assert message_pattern(form.format(404)) != message_pattern(form.format(503))
