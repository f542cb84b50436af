"""The routes that read and import traces, and the page's own files."""

import gzip
import json

import pytest

from midfold.server.api import findings, imports, listing
from tests.page.site import AUDIT, CHARGE, CHECKOUT, HEALTHY, MS, START, shop
from tests.support.otlp import to_otlp


def test_filters_select_traces(client, store):
    expected = {
        "": [HEALTHY, CHECKOUT],
        "order=slowest": [CHECKOUT, HEALTHY],
        f"after={HEALTHY}": [CHECKOUT],
        f"since={START // MS + 1}": [HEALTHY],
        f"until={START // MS + 1}": [CHECKOUT],
        "service=pay": [],
        "service=audit&q=kettle&errors=1&slower=800": [CHECKOUT],
        f"q={HEALTHY[:8].upper()}": [HEALTHY],
        "errors=1": [CHECKOUT],
        "service=edge": [HEALTHY],
        "slower=500": [CHECKOUT],
        "q=KETTLE": [CHECKOUT],
        f"q={HEALTHY[:8]}": [HEALTHY],
        f"q={CHARGE}": [CHECKOUT],
        "q=%25'": [],
    }
    for query, ids in expected.items():
        traces = client.get(f"/api/traces?{query}").json()["traces"]
        assert [trace["trace_id"] for trace in traces] == ids, query


def test_a_filters_matches_are_counted_beyond_its_first_page(client, store, monkeypatch):
    for size, has_more in ((2, False), (1, True)):
        monkeypatch.setattr(listing, "TRACES_PAGE", size)
        page = client.get("/api/traces?since=1").json()
        assert (len(page["traces"]), page["has_more"], page["matches"]) == (size, has_more, 2)


def test_bad_parameters_are_named(client):
    for path, cause in {
        "traces?since=-1": "'since'",
        "traces?order=best": "'order'",
        "trace": "'id'",
        "trace?id=f00": "No trace",
        "span?trace=a&id=b": "no span",
        "memory?kind=dream": "'kind'",
    }.items():
        response = client.get(f"/api/{path}")
        assert response.is_client_error and cause in response.json()["message"]


def test_a_large_integer_reaches_the_page_as_exact_text(client, store):
    record = client.get(f"/api/span?trace={CHECKOUT}&id={AUDIT}").json()
    assert record["attributes"] == [["n", "9223372036854775807"]]


def test_a_repeated_span_id_resolves_to_the_nearby_trace(client, store):
    store.add([shop()[2]._replace(trace_id=HEALTHY)], source="test")
    assert "matches 2 ids" in client.get(f"/api/resolve?id={CHARGE}").json()["message"]
    assert client.get(f"/api/resolve?id={CHARGE}&near={HEALTHY}").json()["trace"] == HEALTHY


def test_findings_follow_the_store(client, empty_store):
    assert client.get("/api/findings").json()["findings"] == []
    empty_store.add(shop(), source="test")
    [finding] = client.get("/api/findings").json()["findings"]
    assert finding["place"] == {"trace": CHECKOUT, "span": CHARGE, "record": None}


def test_findings_of_a_large_store_say_how_much_was_read(client, store, monkeypatch):
    monkeypatch.setattr(findings, "MAX_SURVEYED_SPANS", 1)
    assert "the newest 1 of 2 traces" in client.get("/api/findings").json()["caveat"]


def test_a_finding_and_a_citation_name_one_of_the_spans_that_share_an_id(client, empty_store):
    caller = shop()[2]._replace(service="gateway", kind="client", duration_ns=575 * MS)
    empty_store.add([shop()[0], caller, shop()[2]._replace(kind="server")], source="test")

    def service(place):
        query = {"trace": place["trace"], "id": place["span"], "record": place["record"]}
        return client.get("/api/span", params=query).json()["service"]

    assert service(client.get("/api/findings").json()["findings"][0]["place"]) == "payments"
    for name in ("gateway", "payments"):
        assert service(client.get(f"/api/resolve?id={CHARGE}&about=in {name}").json()) == name


def test_a_range_with_nothing_outside_it_or_in_it_is_not_compared(client, store):
    for since, reason in ((START // MS, "nothing to compare"), (10**14, "No trace starts")):
        assert reason in client.get(f"/api/changes?since={since}").json()["summary"]


def test_a_range_at_the_start_is_compared_with_what_follows(client, store):
    found = client.get(f"/api/changes?since={START // MS}&until={START // MS + 1}").json()
    assert found["summary"].startswith("1 trace in this range compared with the 1 after.")


def test_an_upload_reports_what_it_stored_and_skipped(client, empty_store):
    line = json.dumps(to_otlp(shop()))
    body = gzip.compress(f"{line}\nnot JSON\n".encode())
    first, again = (client.post("/api/import?name=a.gz", content=body).json() for _ in range(2))
    assert (first["traces"], first["spans"], first["skipped"]) == (2, 5, 1)
    assert first["reasons"][0].startswith("line 2")
    assert (again["spans"], again["duplicates"]) == (0, 5)
    assert [source.name for source in empty_store.sources()] == ["upload:a.gz"]


@pytest.mark.parametrize("body", [b"x" * 11, iter([b"x" * 6] * 2)], ids=["sized", "chunked"])
def test_an_upload_over_the_limit_is_refused(client, monkeypatch, body):
    monkeypatch.setattr(imports, "MAX_FILE_BYTES", 10)
    assert client.post("/api/import?name=a", content=body).status_code == 413


def test_only_the_pages_files_are_served_and_under_a_strict_policy(client):
    policy = client.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy and "*" not in policy
    assert client.get("/page/main.js").headers["content-type"].startswith("text/javascript")
    assert client.get("/page/%2e%2e/app.py").status_code == 404


def test_the_guard_covers_the_pages_routes(client, empty_store):
    assert client.post("/api/demo", headers={"Origin": "http://other.example"}).status_code == 403
    assert client.get("/api/memory", headers={"Host": "other.example"}).status_code == 403
    assert empty_store.totals().spans == 0
