"""Pulling from loopback servers: ranges, pages, rate limits and credentials."""

import socket

import pytest

from midfold.files.problems import Place
from midfold.traces.pull import jaeger, langfuse, phoenix, server, tempo
from midfold.traces.pull.options import PullOptions
from midfold.traces.pull.pulling import pull
from midfold.traces.pull.server import PullError
from midfold.traces.pull.sweep import sweep
from tests.readers import samples as s
from tests.readers import servers
from tests.readers.reading import START, attributes
from tests.readers.servers import MINUTE, STARTS, serving

TENANT = {"X-Scope-OrgID": "team"}
MONTH = PullOptions(START - 40_000 * MINUTE, START + 99 * MINUTE, headers=TENANT)
PRODUCTS = ["phoenix", "jaeger", "jaeger_v3", "tempo", "langfuse", "langfuse_v3"]


@pytest.fixture(autouse=True)
def small_pages_and_keys(monkeypatch):
    for module in (phoenix, jaeger, tempo, langfuse):
        monkeypatch.setattr(module, "PAGE", 10)
    monkeypatch.setattr(langfuse, "TRACES_PAGE", 10)
    monkeypatch.setenv("PHOENIX_API_KEY", "px-secret")
    monkeypatch.setenv("LANGFUSE_PUBLIC_KEY", "pk")
    monkeypatch.setenv("LANGFUSE_SECRET_KEY", "lf/secret")


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    monkeypatch.setattr(server.time, "sleep", (waits := []).append)
    return waits


def pulled(answer, query=MONTH, url=lambda base: base):
    with serving(answer) as base:
        return list(pull(url(base), query, Place(), lambda message: None, lambda size: None))


def failure(*arguments, **options):
    with pytest.raises(PullError) as raised:
        pulled(*arguments, **options)
    return str(raised.value)


@pytest.mark.parametrize("product", PRODUCTS)
def test_every_page_is_pulled(product):
    spans = pulled(getattr(servers, product))
    assert sorted(span.trace_id for span in spans) == list(STARTS)
    assert {span.model for span in spans} == {"gpt-4o"}


@pytest.mark.parametrize("product", PRODUCTS)
def test_only_the_range_is_pulled(product):
    query = PullOptions(START + MINUTE // 2, START + 7 * MINUTE // 2, headers=TENANT)
    assert {span.trace_id for span in pulled(getattr(servers, product), query)} == {*[*STARTS][1:4]}


def test_a_project_is_chosen_by_name_or_by_the_address_of_its_page():
    assert pulled(servers.phoenix, PullOptions(only="default")) == []
    assert pulled(servers.phoenix, url=lambda base: f"{base}/projects/UHJvOjE%3D/spans") == []
    assert {span.service for span in pulled(servers.phoenix, PullOptions(only="shop"))} == {"shop"}
    assert "It has: default, shop" in failure(servers.phoenix, PullOptions(only="shoq"))
    assert "It has: shop, bank" in failure(servers.jaeger, PullOptions(only="shoq"))
    assert (
        pulled(servers.tempo, PullOptions(START, only='a"b', until_ns=START + 1, headers=TENANT))
        == []
    )


def test_langfuse_metadata_is_not_left_cut():
    assert {attributes(span)["metadata.note"] for span in pulled(servers.langfuse)} == {
        servers.LONG
    }


def test_a_url_may_be_that_of_one_reply():
    def answer(path, params, headers):
        return [s.zipkin()] if params == {"limit": "1"} else servers.NOT_FOUND

    assert len(pulled(answer, url=lambda base: f"{base}/api/v2/traces?limit=1")) == 1


def test_rate_limits_and_outages_are_waited_out(waits):
    past = "Sun, 15 Jun 2025 15:06:40 GMT"
    faults = [(429, "", {"Retry-After": "7"}), (503, ""), (429, "", {"Retry-After": past})]

    def answer(path, params, headers):
        is_due = faults and path == "/api/traces"
        return faults.pop(0) if is_due else servers.jaeger(path, params, headers)

    assert len(pulled(answer)) == len(STARTS)
    assert waits == [7, 1, 0]


def test_a_reply_that_is_cut_short_is_asked_for_again(waits):
    faults = [(200, "{", {"Content-Length": "99"})] * 3
    spans = pulled(lambda *request: faults.pop() if faults else servers.jaeger(*request))
    assert len(spans) == len(STARTS) and waits == [0.5, 1, 2]
    assert "Cannot read from" in failure(lambda *request: (200, "{", {"Content-Length": "99"}))


def test_a_reply_of_the_wrong_shape_is_named_and_not_quoted():
    message = failure(lambda *request: {"data": [{"id": ["px-secret"], "name": "shop"}]})
    assert message.endswith("Phoenix does: the field data.0.id is missing or has the wrong type.")


def test_waiting_is_bounded(waits):
    assert "wait of 86400 s" in failure(lambda *request: (429, "", {"Retry-After": "86400"}))
    assert "answered 503: busy" in failure(lambda *request: (503, "busy"))
    assert len(waits) == server.ATTEMPTS - 1


def test_a_password_in_the_url_outranks_the_environment(monkeypatch):
    monkeypatch.setenv("LANGFUSE_SECRET_KEY", "stale")
    assert "credentials are missing or wrong" in failure(servers.langfuse)
    assert pulled(servers.langfuse, url=lambda base: base.replace("//", "//pk:lf%2Fsecret@"))


@pytest.mark.parametrize("password", ["hunter2", "hun/ter2", "12#hunter2", "hunter2[", "a@hunter2"])
@pytest.mark.parametrize("status", [302, 400, 401, 500])
def test_errors_hold_no_credentials(password, status):
    def echo(path, params, headers):
        return status, f"bad {password} {headers['Authorization']} {headers['X-Key']}"

    query = PullOptions(headers={"X-Key": "key-123"})
    message = failure(echo, query, lambda base: base.replace("//", f"//me:{password}@"))
    assert not any(secret in message for secret in ("ter2", "bWU6", "key-123"))


def test_keys_from_the_environment_go_only_to_their_own_product():
    sent = set()

    def proxy(path, params, headers):
        sent.add(headers["Authorization"])
        return 401, "log in"

    assert "credentials are missing" in failure(proxy)
    assert sent == {None}


def test_what_is_not_a_trace_server_is_one_clear_error():
    def endless(path, params, headers):
        return {"data": [], "next_cursor": "same"}

    assert "No Phoenix, Jaeger, Tempo or Langfuse" in failure(lambda *request: "<html>")
    assert "does not answer as Phoenix" in failure(lambda *request: {"data": [1]})
    assert "same page again" in failure(endless)
    assert "pointing to /login" in failure(lambda *request: (302, "", {"Location": "/login?k=1"}))


def test_a_dead_server_is_one_clear_error():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        assert f"Cannot read from {url}" in failure(None, url=lambda base: url)


@pytest.mark.parametrize(("ticks", "reason"), [(1, "past the first 20 at"), (10**9, "ignores")])
def test_a_search_that_is_always_full_ends_and_says_what_is_missing(ticks, reason):
    def full(since, until, limit):
        return {str(number): number for number in range(limit)}

    reasons = []
    assert len(list(sweep([full], (0, ticks), 1, 2, reasons.append))) == 20
    assert reason in reasons[-1]
