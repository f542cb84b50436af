import json
import os
import socket

import pytest
from pydantic_ai import Agent
from rich.console import Console

from midfold.agent.models import explain_failure, open_model, remote
from midfold.errors import MidfoldError
from tests.support import provider as provider_module
from tests.support.provider import Provider, fail

pytestmark = pytest.mark.anyio
SOON = 0.001


async def reply(spec, url, **options):
    with open_model(spec, url, **options) as model:
        try:
            return (await Agent(model.model).run("Hi", model_settings=model.settings)).output
        except Exception as error:
            raise explain_failure(error, model) or error from None


def address(provider, spec):
    return provider.openai_url if spec.startswith("openai") else provider.url


@pytest.mark.parametrize("spec", ["openai:mine", "anthropic:mine"])
async def test_a_providers_credentials_are_not_sent_to_another_server(spec, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "private")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Gateway: private")
    with Provider("Hello.") as provider:
        assert await reply(spec, address(provider, spec)) == "Hello."
    assert "private" not in json.dumps(provider.requests[0].headers)
    assert os.environ["OPENAI_API_KEY"] == os.environ["ANTHROPIC_API_KEY"] == "private"


async def test_a_compatible_server_gets_chat_completions_and_its_own_key(monkeypatch):
    monkeypatch.setenv("MIDFOLD_MODEL", "openai:qwen3:8b")
    monkeypatch.setenv("MIDFOLD_API_KEY", "for-this-server")
    with Provider() as provider:
        await reply(None, provider.openai_url)
    [request] = provider.requests
    assert request.body["model"] == "qwen3:8b" and "messages" in request.body
    assert request.headers["authorization"] == "Bearer for-this-server"


@pytest.mark.parametrize("spec", ["openai:mine", "anthropic:mine"])
async def test_rate_limits_and_server_errors_are_retried(spec):
    script = [*(fail(status, retry_after=SOON) for status in (429, 500, 503, 529)), "At last."]
    with Provider(script) as provider:
        assert await reply(spec, address(provider, spec)) == "At last."


@pytest.mark.parametrize(
    ("status", "advice", "requests"),
    [(401, "MIDFOLD_API_KEY", 1), (404, "model's name", 1), (429, "later", remote.RETRIES + 1)],
)
async def test_a_refusal_is_one_clear_message(status, advice, requests):
    with (
        Provider(fail(status, "No.\n" * 999, retry_after=SOON)) as provider,
        pytest.raises(MidfoldError, match=advice) as caught,
    ):
        await reply("openai:mine", provider.openai_url)
    assert len(provider.requests) == requests
    assert str(caught.value).count("\n") <= 1 and len(str(caught.value)) < 400


async def test_a_dead_server_is_named_without_its_password(monkeypatch):
    monkeypatch.setattr(remote, "RETRIES", 0)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        server = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(MidfoldError, match=f"Cannot reach openai:mine at {server}"):
            await reply("openai:mine", f"http://me:secret@{server}/v1", window=4096)


def test_other_errors_are_left_alone():
    with open_model("openai:mine", "http://127.0.0.1/v1", window=4096) as model:
        assert explain_failure(KeyError("a bug"), model) is None


@pytest.mark.parametrize("stated", [{"max_model_len": 32_000}, {"meta": {"n_ctx": 32_000}}])
def test_the_window_comes_from_the_server(stated, monkeypatch):
    def list_models(handler):
        handler.send_response(200)
        handler.end_headers()
        handler.wfile.write(json.dumps({"data": [{"id": "a"}, {"id": "b", **stated}]}).encode())

    monkeypatch.setattr(provider_module.Handler, "do_GET", list_models, raising=False)
    with Provider() as provider, open_model("openai:b", provider.openai_url) as model:
        assert (model.window, model.max_output) == (32_000, 4_000)


def test_a_known_models_window_is_looked_up(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    with open_model("openai:gpt-4o") as model:
        assert (model.window, model.is_hosted) == (128_000, True)


def test_an_assumed_window_is_stated():
    console = Console(record=True)
    with Provider() as provider, open_model("openai:b", provider.openai_url, progress=console):
        assert "window of 8,192 tokens" in console.export_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gpt-5"], "PROVIDER:NAME"),
        (["nobody:model"], "Unknown model"),
        (["openai:gpt-5"], "OPENAI_API_KEY"),
        (["anthropic:claude-sonnet-4-5"], "ANTHROPIC_API_KEY"),
        (["groq:llama"], "groq"),
        (["openai:mine", "localhost:8080"], "must be a URL"),
        (["groq:llama", "http://127.0.0.1/v1"], "goes with openai:NAME"),
        ([None, "http://127.0.0.1/v1"], "--model openai:NAME"),
        (["local:missing.gguf"], "no model file at missing.gguf"),
        (["local", None, 10], "too small"),
    ],
)
def test_a_wrong_choice_names_its_remedy(arguments, message):
    with pytest.raises(MidfoldError, match=message) as caught, open_model(*arguments):
        pass
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 9, "completion_tokens": 2}])
async def test_a_server_may_leave_out_what_is_not_needed(usage):
    body = {"choices": [{"message": {"content": "Hello."}}], "usage": usage}
    with Provider() as provider:
        provider.answer = lambda *request: (200, {}, body)
        assert await reply("openai:mine", provider.openai_url) == "Hello."


async def test_an_error_sent_as_a_success_is_shown():
    with Provider() as provider, pytest.raises(MidfoldError, match="200: boom"):
        provider.answer = lambda *request: (200, {}, {"error": {"message": "boom"}})
        await reply("openai:mine", provider.openai_url)
