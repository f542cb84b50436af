import pytest

from midfold.traces.store import open_spans
from tests.analyst.shop import SPANS
from tests.support.provider import Provider


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider
    assert provider.invalid == []


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A store that no test writes to."""
    with open_spans(tmp_path_factory.mktemp("shop")) as store:
        store.add(SPANS, source="test")
        yield store
