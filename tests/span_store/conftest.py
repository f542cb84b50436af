import uuid

import pytest

from midfold.traces.store import open_spans
from tests.span_store.backends import SAMPLE, fill_collector_table
from tests.support.clickhouse import clickhouse_server


@pytest.fixture(scope="module")
def clickhouse(tmp_path_factory):
    with clickhouse_server(tmp_path_factory.mktemp("clickhouse")) as server:
        yield server


def new_location(request, tmp_path_factory):
    if request.param == "embedded":
        return tmp_path_factory.mktemp("spans") / "it's [old]"
    clickhouse, database = request.getfixturevalue("clickhouse"), f"db_{uuid.uuid4().hex}"
    if request.param == "collector":
        return fill_collector_table(clickhouse, database, SAMPLE)
    return clickhouse.url(database)


@pytest.fixture(params=["embedded", "clickhouse"])
def location(request, tmp_path_factory):
    """Of an empty store that can be written to."""
    return new_location(request, tmp_path_factory)


@pytest.fixture
def store(location):
    with open_spans(location) as store:
        yield store


@pytest.fixture(scope="module", params=["embedded", "clickhouse", "collector"])
def sample(request, tmp_path_factory):
    """A store that holds SAMPLE."""
    with open_spans(new_location(request, tmp_path_factory)) as store:
        if request.param != "collector":
            store.add(SAMPLE, source="sample")
        yield store
