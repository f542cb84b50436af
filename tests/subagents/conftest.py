from contextlib import ExitStack, closing

import pytest

from midfold import home as places
from midfold.agent.analyst import Analyst, Workspace
from midfold.agent.models import open_model, remote
from midfold.store import open_database
from midfold.traces.store import open_spans
from tests.support.provider import Provider


@pytest.fixture
def spans(home):
    with open_spans() as store:
        yield store


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setattr(remote, "RETRIES", 0)
    with Provider(window=8192) as server:
        yield server


@pytest.fixture
def start(spans, provider):
    """Starts the conversation "main", or finds it again as a new process would."""
    with ExitStack() as stack:

        def start(window=8192, **options):
            model = stack.enter_context(open_model("openai:big", provider.openai_url, window))
            database = stack.enter_context(closing(open_database(places.store_location())))
            return Analyst(Workspace(model, spans, database), "main", **options)

        yield start
