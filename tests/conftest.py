"""Every test gets a home of its own, no provider settings, and seeded property tests."""

import os
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

PROVIDER_PREFIXES = (
    *("OPENAI_", "ANTHROPIC_", "AZURE_", "GEMINI_", "GOOGLE_", "AWS_", "GROQ_", "MISTRAL_"),
    *("OPENROUTER_", "OLLAMA_", "PYDANTIC_AI_", "LOGFIRE_", "LANGCHAIN_", "LANGSMITH_"),
    *("LANGFUSE_", "PHOENIX_", "OTEL_", "MIDFOLD_"),
)
for name in list(os.environ):
    if name.startswith(PROVIDER_PREFIXES):
        del os.environ[name]
os.environ |= {"PYDANTIC_AI_NO_VERSION_CHECK": "1", "OPENAI_AGENTS_DISABLE_TRACING": "1"}

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("MIDFOLD_HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def no_certificates(request, monkeypatch, home):
    """Loopback needs none, and each new HTTP client takes 30 ms to load the system's."""
    if not request.node.get_closest_marker("model"):
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setenv("SSL_CERT_DIR", str(home))


@pytest.fixture(scope="session")
def shared_data():
    """Public data sets, which are not part of the repository. See docs/development.md."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are absent")
    return folder


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def idle_sandboxes():
    from midfold.traces.store.embedded.sandbox import Sandbox

    pool = Sandbox()
    yield pool
    pool.close()


@pytest.fixture(autouse=True)
def shared_sandbox(request, monkeypatch, idle_sandboxes):
    """A process for SQL takes most of a second to start, so only its own tests start new ones."""
    if request.path.name != "test_embedded.py":
        shared = SimpleNamespace(run=idle_sandboxes.run, close=lambda: None)
        monkeypatch.setattr("midfold.traces.store.embedded.store.Sandbox", lambda: shared)
