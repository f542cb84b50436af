"""A span that is imported again in a later state is stored once."""

import json

import pytest

from midfold.traces.importing import import_paths
from midfold.traces.store import open_spans

OBSERVATION = {"id": "o", "traceId": "t", "type": "GENERATION", "startTime": "2026-01-01T00:00:00Z"}
ENDED = OBSERVATION | {"endTime": "2026-01-01T00:00:02Z", "output": "Done."}
JAEGER = {
    **{"traceID": "ab", "spanID": "02", "operationName": "query", "process": {"serviceName": "db"}},
    **{"startTime": 1_767_225_600_000_000, "duration": 5},
}
ORPHAN = JAEGER | {"warnings": ["invalid parent span IDs=01; skipping clock skew adjustment"]}
MOVED = JAEGER | {"startTime": 1_767_225_600_000_009, "warnings": ["timestamps were adjusted"]}
FLAT = {"trace_id": "t", "span_id": "s", "name": "job", "start_time": "2026-01-01T00:00:00Z"}
ZIPKIN = {"traceId": "ab", "id": "01", "name": "get", "timestamp": 1_767_225_600_000_000}


def imported(store, folder, *records):
    reports = []
    for record in records:
        file = folder / f"{len(list(folder.glob('*.json')))}.json"
        file.write_text(json.dumps(record))
        reports.append(import_paths(store, [file]))
    return reports


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (OBSERVATION, ENDED),
        (ENDED, ENDED | {"bookmarked": True}),
        (ORPHAN, JAEGER),
        (ORPHAN, MOVED),
        (FLAT, FLAT | {"duration_ms": 3, "rows": 7}),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_the_later_state_stays(tmp_path, earlier, later, order):
    with open_spans(tmp_path / "both") as both, open_spans(tmp_path / "one") as one:
        _, second = imported(both, tmp_path, *[earlier, later][::order])
        imported(one, tmp_path, later)
        assert list(both.stream()) == list(one.stream())
        assert (second.traces, second.spans, second.duplicates) == (0, 0, 1)


def test_every_trace_of_a_large_import_is_brought_up_to_date(store, tmp_path, monkeypatch):
    monkeypatch.setattr("midfold.traces.store.span_store.MAX_GROUPED_TRACES", 2)
    files = ([state | {"traceId": name} for name in "abcde"] for state in (OBSERVATION, ENDED))
    imported(store, tmp_path, *files)
    assert [span.output for span in store.stream()] == ["Done."] * 5


def test_pruning_one_import_leaves_the_span_to_the_other(store, tmp_path):
    imported(store, tmp_path, OBSERVATION, ENDED)
    assert store.prune(sources=[str(tmp_path / "1.json")]).kept == 1
    assert [span.output for span in store.stream()] == ["Done."]


@pytest.mark.parametrize(
    "other", [{"tags": {"late": "tag"}}, {"duration": 5, "tags": {"try": "2"}}]
)
def test_a_record_that_says_something_else_is_kept(tmp_path, other):
    with open_spans(tmp_path / "spans") as store:
        imported(store, tmp_path, ZIPKIN | {"duration": 5}, ZIPKIN | other)
        assert store.totals().spans == 2
