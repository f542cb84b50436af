from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from midfold import home as places
from midfold.analyst.analyst import Analyst, Workspace
from midfold.models import open_model, watching
from midfold.store import open_database
from midfold.traces.store import open_spans
from tests.support.provider import Provider


@pytest.fixture
def spans(home):
    with open_spans() as store:
        yield store


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setattr(watching, "RETRIES", 0)
    with Provider(window=8192) as server:
        yield server


@pytest.fixture
def start(spans, provider):
    """Starts the conversation "main", or finds it again as a new process would."""
    with ExitStack() as stack:

        def start(window=8192, is_masked=False, **options):
            model = stack.enter_context(open_model("openai:big", provider.openai_url, window))
            model = replace(model, leaves_machine=is_masked)  # Masking makes each query slow.
            database = stack.enter_context(closing(open_database(places.store_location())))
            return Analyst(Workspace(model, spans, database), "main", **options)

        yield start
