import pytest

from midfold.analyst.checking import Checker
from midfold.traces.store import open_spans
from tests.analyst.shop import ASSISTANT, CHARGE, CHAT, CHECKOUT, INVENTED, QUERY, ROOT, span

EVIDENCE = """1. took 4.35s on 2025-06-15, 1,041 spans, status=503, n=17
2. duration_ns=2343756000 share=0.42 wait=95s model=gpt-4o-mini-2024-07-18"""


@pytest.fixture
def check(shop):
    return lambda text, evidence=EVIDENCE: Checker(shop, shop).check(text, evidence)


def test_citations_are_whole_ids_in_the_order_of_the_text(check):
    answer = check(f"`{QUERY.upper()}` broke [{ROOT[:8]}…], as did {CHARGE} and {QUERY}.")
    assert answer.citations == (QUERY, ROOT, CHARGE)
    assert answer.unverified == ()


@pytest.mark.parametrize(
    "word",
    [
        INVENTED,
        ROOT[:-1] + "0",
        "1234567890123456",
        "019c5e98-5524-7711-96c4-7b0763d22c39",
        "abc123",
    ],
)
def test_an_invented_id_is_marked_wherever_it_stands(check, word):
    answer = check(f"It was span {word}. Yes, span {word}!")
    assert answer.text == f"It was span {word} [unverified]. Yes, span {word} [unverified]!"
    assert (answer.citations, answer.unverified) == ((), (word,))


def test_an_id_is_not_made_real_by_being_in_a_result(check):
    assert check(f"See {INVENTED}.", evidence=f"x={INVENTED}").unverified == (INVENTED,)


@pytest.mark.parametrize("word", ["1234567890123456", "run-77aa1"])
def test_a_span_is_not_made_real_by_being_in_the_question(check, word):
    assert check(f"Span {word} failed.", evidence=f"Why did {word} fail?").unverified == (word,)


def test_ids_and_figures_are_found_however_they_are_joined(check):
    answer = check(f"span_{ROOT}--{QUERY}, span_9f8e7d, (7f3a9c…), span s-77: 17/7777, 1 min 20 s")
    assert answer.citations == (ROOT, QUERY)
    assert answer.unverified == ("9f8e7d", "7f3a9c", "s-77", "7777", "20 s")


def test_a_value_in_a_span_passes_unless_it_is_called_a_span(check):
    value = "feedface00112233"
    assert check(f"The request id is {value}.", evidence=value).unverified == ()
    assert check(f"See span {value}.", evidence=value).unverified == (value,)


def test_a_trace_id_passes_and_is_no_citation(check):
    answer = check(f"In trace {CHECKOUT}.")
    assert (answer.citations, answer.unverified) == ((), ())


def test_a_span_out_of_scope_passes_only_if_the_model_was_told_of_it(shop):
    checker = Checker(shop.within([ASSISTANT]), shop)
    assert checker.check(f"See {ROOT}.", "").unverified == (ROOT,)
    assert checker.check(f"See {ROOT}.", f"[memory] spans {ROOT}").citations == (ROOT,)


def test_a_prefix_of_digits_alone_is_an_id_and_not_a_figure(tmp_path):
    with open_spans(tmp_path) as store:
        store.add([span("87654321ab", "12345678abcdef00", None, "x", "y", 0, 1)], source="test")
        check = Checker(store, store).check
        for text in ("See span 123456.", "See `1234567` in trace 876543.", "It is 12345678."):
            answer = check(text, "")
            assert (answer.citations, answer.unverified) == (("12345678abcdef00",), ())
        assert check("It used 123456 tokens.", "").unverified == ("123456",)


def test_ids_of_any_shape_are_cited(tmp_path):
    with open_spans(tmp_path) as store:
        store.add(
            [span("t", id, None, "n", "s", 0, 1) for id in ("G", "1000000000000001")], source=""
        )
        answer = Checker(store, store).check("A span G failed under 1000000000000001.", "")
    assert (answer.citations, answer.unverified) == (("G", "1000000000000001"), ())


@pytest.mark.parametrize(
    "text",
    [
        "It took 4.35 seconds, or 4,350 ms, which is 4.3s or about 4 s.",
        "1041 spans, roughly 1,000, or 1k, gave 503.",
        "That is 2.34 s (2344ms), 42% of it.",
        "On 15 June 2025, gpt-4o-mini-2024-07-18 ran with p99 over HTTP/1.1 in utf-8.",
        "7. The 2nd is #9.\n```sql\nLIMIT 55\n```",
        f"Span {CHAT} began on 2025-06-15 at 15:06:49 and waited 1 min 35 s.",
        f"Span {CHAT} took 700 ms and 1,200 tokens.",
    ],
)
def test_figures_that_follow_from_the_evidence_pass(check, text):
    assert check(text).unverified == ()


@pytest.mark.parametrize(
    "figure", ["4.35 ms", "0.5 s", "5.35s", "1,040", "502", "55%", "2", "3.5x"]
)
def test_other_figures_are_marked(check, figure):
    answer = check(f"It is {figure}, I think.")
    assert answer.text == f"It is {figure} [unverified], I think."
    assert answer.unverified == (figure,)
