import json
import os
import socket

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, NativeOutput
from rich.console import Console

from midfold.errors import MidfoldError
from midfold.models import LARGE, SMALL, explain_failure, open_model, watching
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
    [(401, "MIDFOLD_API_KEY", 1), (404, "model's name", 1), (429, "later", watching.RETRIES + 1)],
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
    monkeypatch.setattr(watching, "RETRIES", 0)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        server = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(MidfoldError, match=f"Cannot reach openai:mine at {server}"):
            await reply("openai:mine", f"http://me:secret@{server}/v1", window=4096)


def test_other_errors_are_left_alone():
    with Provider() as provider, open_model("openai:mine", provider.openai_url) as model:
        assert explain_failure(KeyError("a bug"), model) is None


def list_models(monkeypatch, *models):
    def answer(handler):
        handler.send_response(200 if handler.path == "/v1/models" else 404)
        handler.end_headers()
        if handler.path == "/v1/models":
            handler.wfile.write(json.dumps({"data": models}).encode())

    monkeypatch.setattr(provider_module.Handler, "do_GET", answer, raising=False)


@pytest.mark.parametrize(
    "stated",
    [
        {"max_model_len": 32_000},
        {"meta": {"n_ctx": 32_000}},
        {"max_model_len": None, "context_length": 32_000},
    ],
)
def test_the_window_comes_from_the_server(stated, monkeypatch):
    list_models(monkeypatch, {"id": "a"}, {"id": "odd", "n_ctx": "?"}, {"id": "b", **stated})
    with Provider() as provider, open_model("openai:b", provider.openai_url) as model:
        assert (model.window, model.max_output) == (32_000, 4_000)


@pytest.mark.parametrize(
    ("name", "stated", "profile"),
    [
        ("qwen3:4b", None, SMALL),
        ("Qwen/Qwen2.5-0.5B-Instruct", None, SMALL),
        ("smollm2:135m", None, SMALL),
        ("gemma3n:e2b", None, SMALL),
        ("qwen3:8b-q4_K_M", None, LARGE),
        ("Qwen3-30B-A3B", None, LARGE),
        ("mixtral:8x7b", None, LARGE),
        ("qwen-turbo-1m", None, LARGE),
        ("big-model-4bit", None, LARGE),
        ("gpt-4o-mini", None, LARGE),
        ("default", 3_000_000_000, SMALL),
        ("draft-1b", 70_000_000_000, LARGE),
    ],
)
def test_the_profile_goes_by_size_and_masking_does_not(name, stated, profile, monkeypatch):
    list_models(monkeypatch, {"id": name, "meta": {"n_params": stated}})
    with Provider() as provider, open_model(f"openai:{name}", provider.openai_url) as model:
        assert (model.profile, model.leaves_machine) == (profile, True)


def test_the_user_may_name_each_models_profile(monkeypatch):
    monkeypatch.setenv("MIDFOLD_PROFILE", "small")
    monkeypatch.setenv("MIDFOLD_SUBAGENT_MODEL", "openai:qwen3:4b")
    monkeypatch.setenv("MIDFOLD_SUBAGENT_PROFILE", "Large")
    with Provider() as provider, open_model("openai:mine", provider.openai_url) as model:
        assert (model.profile, model.helper.profile) == (SMALL, LARGE)
        assert model.leaves_machine and model.helper.leaves_machine
    monkeypatch.setenv("MIDFOLD_PROFILE", "tiny")
    with pytest.raises(MidfoldError, match="small or large, not 'tiny'"), open_model():
        pass


async def test_a_compatible_server_takes_what_a_guided_model_is_sent():
    spec = "openai:qwen3:4b"

    class Verdict(BaseModel):
        answer: bool

    with Provider('{"answer": true}') as provider, open_model(spec, address(provider, spec)) as it:
        agent = Agent(it.model, output_type=NativeOutput(Verdict), model_settings=it.settings)
        assert (await agent.run("?", model_settings={"logit_bias": {"No": 2}})).output.answer
    assert "logit_bias" not in provider.requests[0].body


def test_two_paths_of_one_server_are_two_models():
    with Provider() as provider:
        with open_model("openai:m", f"{provider.url}/a") as first:
            assert first.identity == f"{first.label}/a"
        with open_model("openai:m", f"{provider.url}/b") as second:
            assert first.label == second.label and first.identity != second.identity


def test_a_known_models_window_is_looked_up(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    with open_model("openai:gpt-4o") as model:
        assert (model.window, model.leaves_machine) == (128_000, True)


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


def test_a_server_that_may_be_on_a_cpu_is_given_time_to_read():
    assert watching.Patience().limit(prompt=100_000, output=1_024) == 120
    assert watching.Patience(is_slow=True).limit(prompt=3_000, output=512) == 120 + 600 + 256
    assert watching.Patience(30, is_slow=True).limit(prompt=3_000, output=512) == 30


@pytest.mark.parametrize(
    ("name", "field"), [("qwen3:8b", "max_tokens"), ("gpt-6.1-sol", "max_completion_tokens")]
)
async def test_the_limit_of_a_reply_goes_in_the_field_that_is_read(name, field):
    with Provider() as provider:
        await reply(f"openai:{name}", provider.openai_url, window=8_000)
    assert provider.requests[0].body[field] == 1_000
