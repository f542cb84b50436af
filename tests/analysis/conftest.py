import pytest

from midfold.traces.store import open_spans


@pytest.fixture
def store():
    with open_spans() as store:
        yield store


@pytest.fixture
def holding(store):
    def add(*groups):
        store.add([span for group in groups for span in group], source="test")
        return store

    return add
