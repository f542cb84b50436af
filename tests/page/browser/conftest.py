import os
import re

import pytest
from playwright.sync_api import expect

from midfold.traces.store import open_spans
from tests.page.site import shop, site
from tests.support.browser import LAPTOP, chromium, find_chromium
from tests.support.provider import Provider

PATIENCE = 60_000


@pytest.fixture(scope="package", autouse=True)
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MIDFOLD_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="package")
def store(home):
    with open_spans() as store:
        store.add(shop(), source="test")
        yield store


@pytest.fixture(scope="package")
def provider():
    with Provider() as provider:
        yield provider
    assert not provider.invalid


@pytest.fixture(scope="package")
def client(store, provider):
    with site(store, provider) as client:
        yield client


@pytest.fixture(scope="package")
def context(client):
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")
    expect.set_options(timeout=PATIENCE)
    options = {"viewport": LAPTOP, "base_url": str(client.base_url)}
    options |= {"locale": "en-US", "timezone_id": "Europe/Paris"}
    options["reduced_motion"] = "reduce"  # With no GPU, a spinner takes the CPU from the server.
    with chromium() as browser, browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE)
        yield context


@pytest.fixture
def page(context):
    """Any script error, breach of the policy or request for something foreign fails the test."""
    faults, requests = [], []
    with context.new_page() as page:
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        page.evaluate("localStorage.clear()")
    assert not faults
    origin = re.match(r"http://[^/]+", requests[0])[0]
    assert all(re.match(rf"{origin}/(\?|$|api/|page/)", url) for url in requests), requests
