import asyncio

import pytest

from tests.adapters.scripts import obey
from tests.support.provider import Provider


@pytest.fixture(autouse=True)
def event_loop():
    with asyncio.Runner() as runner:
        runner.get_loop()
        yield


@pytest.fixture
def provider():
    with Provider(obey) as provider:
        yield provider
