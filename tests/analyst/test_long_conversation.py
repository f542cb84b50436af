import asyncio

import pytest

from midfold.analyst.analyst import Workspace
from midfold.models import open_model
from midfold.store import open_database
from midfold.traces import synthetic
from midfold.traces.store import open_spans
from tests.analyst.long_conversation import converse
from tests.support.provider import Provider

WINDOW = 8192


@pytest.fixture(scope="module")
def spans(tmp_path_factory):
    with open_spans(tmp_path_factory.mktemp("spans")) as store:
        store.add(synthetic.generate(1, 8).spans(), source="test")
        yield store


def hold(spans, real_window, turns, resume_every, window=WINDOW):
    with (
        Provider(window=real_window) as provider,
        open_model("openai:test", provider.openai_url, window) as model,
    ):
        workspace = Workspace(model, spans, open_database(None))
        return asyncio.run(converse(workspace, provider, turns, resume_every)), provider


def test_no_turn_fails_though_the_real_window_is_smaller_than_declared(spans):
    record, provider = hold(spans, WINDOW * 3 // 4, turns=14, resume_every=5)
    assert (record.failures, provider.invalid) == ([], [])
    assert record.views[-1].history_tokens > 1.5 * WINDOW
    assert 1 <= len(provider.overflows) <= 2


def test_an_analyst_that_resumes_sends_what_one_that_stayed_would(spans):
    record, stayed = hold(spans, 5000, turns=5, resume_every=100, window=5000)
    _, resumed = hold(spans, 5000, turns=5, resume_every=1, window=5000)
    assert record.views[-3].folds
    assert (record.failures, stayed.overflows) == ([], [])
    assert [each.body for each in resumed.requests] == [each.body for each in stayed.requests]
