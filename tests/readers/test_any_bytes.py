"""Any bytes give valid spans or a reason, and never an exception."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midfold.traces.importing import NothingImported, import_paths
from midfold.traces.store import open_spans
from tests.readers.exports import EXPORTS
from tests.readers.reading import read

DOCUMENTS = [export for export in EXPORTS.values() if isinstance(export, dict | list)]
FILES = [
    export if isinstance(export, bytes) else export.encode()
    for export in (json.dumps(e) if e in DOCUMENTS else e for e in EXPORTS.values())
]
MAGIC = [b"", b"\n", b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xff\xfe", b"\0\0\0\x09\n", b'{"', b"["]
AWKWARD = [10**30, -(10**400), "1e99", "\ud800", "0001-01-01", "9999-12-31T23:59-23:00", "²", "[1"]
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(AWKWARD),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


def check(content):
    result = read(content)
    assert all(reason for _, reason in result.problems)
    for span in result.spans:
        assert span.trace_id and span.span_id and span.kind
        assert 0 <= span.start_ns < 2**63 and abs(span.duration_ns or 0) < 2**63
        assert type(span.is_error) is bool
        assert all(text is None or text.encode() for text in (span.model, span.input, span.service))
        assert isinstance(json.loads(span.attributes), dict)
        assert isinstance(json.loads(span.events), list)


def places(value):
    """Each (container, key) in a document."""
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    return [place for key in keys for place in [(value, key), *places(value[key])]]


@pytest.fixture
def store(home):
    with open_spans() as store:
        yield store


@given(magic=st.sampled_from(MAGIC), rest=st.binary())
@settings(max_examples=60)
def test_any_bytes_that_hold_no_span_are_one_warning_and_an_error(store, tmp_path, magic, rest):
    (tmp_path / "noise").write_bytes(magic + rest)
    warnings = []
    with pytest.raises(NothingImported, match="Midfold reads OTLP"):
        import_paths(store, [tmp_path / "noise"], warnings.append)
    assert [warning.partition(":")[0] for warning in warnings] == [f"Skipped {tmp_path}/noise"]


@given(st.sampled_from(FILES), st.data())
@settings(max_examples=250)
def test_a_damaged_file_gives_only_valid_spans(content, data):
    start = data.draw(st.integers(0, len(content)))
    end = start + data.draw(st.integers(0, 20))
    check(content[:start] + data.draw(st.binary(max_size=4)) + content[end:])


@given(st.sampled_from(DOCUMENTS), values, st.data())
@settings(max_examples=250)
def test_any_value_in_any_field_gives_only_valid_spans(document, value, data):
    document = copy.deepcopy(document)
    container, key = data.draw(st.sampled_from(places(document)))
    container[key] = value
    check(document)
