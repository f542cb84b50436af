import json

from midfold.masking import mask
from midfold.traces.span import Span
from midfold.traces.store.base import Annotation, Selection
from tests.masking.forms import ORDINARY, TEXTS, S


def span(number, text):
    attributes = json.dumps({"log": text})
    return Span(
        "t", f"{number}", None, "n", "s", "llm", number, 1, input=text, attributes=attributes
    )


def test_a_store_masks_as_python_does(store):
    spans = [span(number, text) for number, text in enumerate(TEXTS + ORDINARY)]
    store.add(spans, source="test")
    found = [(each.input, each.attributes) for each in store.masked().find()]
    assert found == [(mask(each.input), mask(each.attributes)) for each in spans]
    queried = store.masked().query("SELECT input, attributes FROM spans ORDER BY start_ns")
    assert queried.rows == found


def test_sql_cannot_get_round_the_masks(store):
    text = f"password={S}"
    store.add([span(1, text)], source="test")
    store.annotate([Annotation("cause", "t", "1", text, instruction=text)])
    masked = store.masked()
    for column, table in (("input", "recorded_spans"), ("value || instruction", "annotations")):
        sql = f"SELECT substr({column}, 10), hex({column}) FROM {table}"
        [(tail, hexed)] = masked.query(sql).rows
        assert tail.startswith("[masked]")
        assert S.encode() not in bytes.fromhex(hexed)
    assert S not in repr(masked.annotations())
    assert masked.find(Selection(text=S)) == []
    assert store.annotations()[0].value == text
