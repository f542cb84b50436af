"""Real exports, against the figures that a separate script counted."""

import json

from tests.readers.reading import read


def test_each_public_file_agrees_with_its_expected_figures(shared_data):
    folder = shared_data / "traces"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        spans = read((folder / name).read_bytes()).spans
        longest = max(spans, key=lambda span: span.duration_ns or 0)
        assert len({span.trace_id for span in spans}) == expected["traces"], name
        assert expected["distinct_ids"] <= len(set(spans)) <= expected["records"], name
        assert len({span[:2] for span in spans}) == expected["distinct_ids"], name
        assert sum(span.is_error for span in set(spans)) == expected["errors"], name
        assert longest.duration_ns == expected["longest_ns"], name
        assert longest.span_id in expected["longest_ids"], name
