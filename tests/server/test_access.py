import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from midfold.server.access import AccessControl


def client(token=None):
    return TestClient(
        AccessControl(PlainTextResponse("in"), token), base_url="http://localhost:4318"
    )


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "127.0.0.1:9000"}, 200),
        ({"Host": "[::1]:4318"}, 200),
        ({"Origin": "http://localhost:4318"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example", "Origin": "http://localhost.other.example"}, 403),
        ({"Host": "[broken"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403),
    ],
)
def test_without_a_token_only_this_machines_own_page_is_answered(headers, status):
    assert client().get("/", headers=headers).status_code == status


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/", {"Authorization": "bearer sesame", "Host": "midfold.example"}, 200),
        ("/healthz", {}, 200),
        ("/", {}, 401),
        ("/", {"Authorization": "Bearer other"}, 401),
        ("/?token=other", {}, 401),
        ("/", {"Authorization": "Bearer sesame", "Origin": "http://other.example"}, 403),
    ],
)
def test_a_token_is_needed_everywhere_but_for_health(path, headers, status):
    assert client("sesame").get(path, headers=headers).status_code == status


def test_a_browser_trades_the_token_for_a_cookie():
    browser = client("sesame")
    response = browser.get("/traces?token=sesame&id=7")
    assert (response.text, str(response.url)) == ("in", "http://localhost:4318/traces?id=7")
    cookie = response.history[0].headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert "sesame" not in cookie
    assert browser.post("/").status_code == 200
