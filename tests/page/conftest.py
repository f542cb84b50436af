import pytest

from midfold.traces.store import open_spans
from tests.page.site import shop, site
from tests.support.provider import Provider


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider
    assert not provider.invalid


@pytest.fixture
def empty_store(home):
    with open_spans() as store:
        yield store


@pytest.fixture
def store(empty_store):
    empty_store.add(shop(), source="test")
    return empty_store


@pytest.fixture
def client(empty_store, provider):
    with site(empty_store, provider) as client:
        yield client
