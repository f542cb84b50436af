import asyncio

import pytest

from tests.support.provider import Provider


@pytest.fixture(autouse=True)
def provider(tmp_path, monkeypatch):
    """Examples run in an empty folder, and their SDKs reach the strict provider alone."""
    monkeypatch.chdir(tmp_path)
    with Provider() as provider, asyncio.Runner() as runner:
        runner.get_loop()
        monkeypatch.setenv("OPENAI_BASE_URL", provider.openai_url)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url)
        for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
            monkeypatch.setenv(name, "test")
        yield provider
    assert provider.invalid == []
