"""Real exports, against the figures that a separate script counted."""

import json

from midfold.traces.span import Span
from tests.readers.reading import read, spans_of


def test_each_public_file_agrees_with_its_expected_figures(shared_data):
    folder = shared_data / "traces"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        spans = [each for each in read((folder / name).read_bytes()).spans if type(each) is Span]
        longest = max(spans, key=lambda span: span.duration_ns or 0)
        assert len({span.trace_id for span in spans}) == expected["traces"], name
        assert expected["distinct_ids"] <= len(set(spans)) <= expected["records"], name
        assert len({span[:2] for span in spans}) == expected["distinct_ids"], name
        assert sum(span.is_error for span in set(spans)) == expected["errors"], name
        assert longest.duration_ns == expected["longest_ns"], name
        assert longest.span_id in expected["longest_ids"], name


def test_claude_codes_main_threads_have_their_calls_and_tokens(shared_data):
    found = []
    for path in sorted((shared_data / "coding" / "claude-code").glob("*.gz")):
        calls = [span for span in spans_of(path.read_bytes()) if span.kind == "llm"]
        found.append((len(calls), sum(call.input_tokens for call in calls)))
    assert found == [(152, 15_121_271), (143, 16_003_493), (157, 15_635_389)]
