import json

from hypothesis import given
from hypothesis import strategies as st

from midfold.context.shrink import compact, shrink, shrink_arguments
from midfold.text.tokens import estimate

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=300),
    lambda inner: st.lists(inner, max_size=30) | st.dictionaries(st.text(max_size=5), inner),
    max_leaves=80,
)


def sample(value, tokens):
    return json.loads(shrink(json.dumps(value), tokens))


@given(st.one_of(st.text(), values.map(json.dumps)), st.integers(0, 300))
def test_it_always_fits(text, tokens):
    assert estimate(shrink(text, tokens, ref="m3")) <= tokens


@given(st.dictionaries(st.text(max_size=5), values), st.integers(5, 200))
def test_arguments_stay_an_object(arguments, tokens):
    assert isinstance(
        json.loads(shrink_arguments(json.dumps(arguments), tokens, estimate, "m3")), dict
    )


def test_rows_keep_their_wrapper_count_ends_and_standouts():
    rows = [
        {"id": f"row-{n}", "ms": 20 + n % 9, "zone": "eu", "error": False} for n in range(2_000)
    ]
    rows[700]["ms"], rows[900]["zone"], rows[1_100]["error"] = 9_000, "us", True
    shown = sample({"query": "q", "data": {"rows": rows}}, 300)
    assert shown["query"] == "q"
    assert all(rows[n] in shown["data"]["rows"] for n in (0, 700, 900, 1_100, -1))
    assert "of 2000 left out" in str(shown)


def test_an_error_deep_in_nested_lists_is_found():
    scopes = [{"spans": [{"id": f"s{a}-{b}", "status": {}} for b in range(60)]} for a in range(40)]
    scopes[23]["spans"][31]["status"] = {"code": 2}
    assert "s23-31" in str(sample({"resourceSpans": scopes}, 400))


def test_one_odd_error_shows_among_many_alike():
    rows = [{"id": f"row-{n}", "error": "upstream failed"} for n in range(500)]
    rows[333]["error"] = "disk full"
    assert rows[333] in sample(rows, 150)


def test_a_table_keeps_every_value_in_fewer_tokens():
    rows = [{"id": n, "options": {"colour": f"c{n}", "size": "M"}} for n in range(20)]
    table = json.loads(compact(json.dumps(rows), estimate))
    assert table["columns"] == ["id", "options.colour", "options.size"]
    assert table["rows"] == [[n, f"c{n}", "M"] for n in range(20)]


def test_a_log_keeps_its_ends_and_its_errors():
    lines = [f"12:00:{n % 60:02} INFO served request {n} errors=0" for n in range(5_000)]
    lines[2_400] = "12:40:00 FATAL cannot reach replica-3"
    shown = shrink("\n".join(lines), 200).splitlines()
    assert {lines[0], lines[2_400], lines[-1]} <= set(shown)


def test_nesting_too_deep_to_parse_is_text():
    assert shrink("[" * 50_000 + "]" * 50_000, 50).startswith("[[[")
