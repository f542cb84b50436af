"""Against the real Ollama, if it is installed, on a port and a folder of this test's own."""

import os
import shutil
import socket
import subprocess

import httpx2
import pytest
from pydantic_ai import Agent
from pydantic_ai import messages as ai
from pydantic_ai.exceptions import ModelHTTPError
from rich.console import Console
from tenacity import retry, stop_after_delay, wait_fixed

from midfold.formats.overflow import parse_overflow
from midfold.models import SMALL, open_model
from tests.models.test_local import weights  # noqa: F401

pytestmark = [
    pytest.mark.model,
    pytest.mark.anyio,
    pytest.mark.skipif(not shutil.which("ollama"), reason="ollama is not on the PATH"),
]
WINDOW = 1024
TEMPLATE = (
    "{{ if .Tools }}Tools: {{ .Tools }}{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}\n"
    "{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
)


@pytest.fixture(scope="module")
def url(weights, tmp_path_factory):  # noqa: F811
    home = tmp_path_factory.mktemp("ollama")
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "OLLAMA_HOST": host}
    env |= {"OLLAMA_CONTEXT_LENGTH": str(WINDOW), "OLLAMA_NO_CLOUD": "1"}
    (home / "Modelfile").write_text(f'FROM {weights}\nTEMPLATE """{TEMPLATE}"""')
    with subprocess.Popen(["ollama", "serve"], env=env, stderr=subprocess.DEVNULL) as server:
        try:
            retry(stop=stop_after_delay(30), wait=wait_fixed(0.1))(httpx2.get)(f"http://{host}")
            subprocess.run(["ollama", "create", "smol"], cwd=home, env=env, check=True)
            yield f"http://{host}/v1"
        finally:
            server.terminate()


@pytest.mark.parametrize("spec", ["openai:smol", "ollama:smol:latest", "anthropic:smol"])
def test_its_own_window_and_size_are_used(url, spec):
    console = Console(record=True)
    with open_model(spec, url, 32_000, console) as model:
        assert (model.window, model.profile) == (WINDOW, SMALL)
    assert "OLLAMA_CONTEXT_LENGTH=32000" in console.export_text()


async def test_a_reply_keeps_to_its_limit(url):
    with open_model("openai:smol", url) as model:
        result = await Agent(model.model).run("Tell a story.", model_settings={"max_tokens": 3})
    assert (result.response.usage.output_tokens, result.response.finish_reason) == (3, "length")


async def test_a_prompt_is_refused_rather_than_cut(url):
    with open_model("openai:smol", url) as model:
        agent = Agent(model.model, model_settings={"max_tokens": 1})
        first = await agent.run("the " * 300)
        assert first.response.usage.input_tokens > 300
        with pytest.raises(ModelHTTPError) as caught:
            await agent.run("the " * 800, message_history=first.all_messages())
    assert parse_overflow(caught.value).limit == WINDOW - 1


async def test_a_tool_that_may_not_be_called_is_not_offered(url):
    def paint(colour: str) -> str:
        return colour

    with open_model("openai:smol", url) as model:
        agent = Agent(model.model, tools=[paint], model_settings={"max_tokens": 1})
        offered = await agent.run("Hi")
        withheld = await agent.run("Hi", model_settings={"tool_choice": "none"})
    assert withheld.response.usage.input_tokens < offered.response.usage.input_tokens - 20


async def test_a_prompt_with_calls_is_refused_too(url):
    history = [
        ai.ModelRequest.user_text_prompt("Read it."),
        ai.ModelResponse([ai.ToolCallPart("read", {"page": 1}, "c1")]),
        ai.ModelRequest([ai.ToolReturnPart("read", "the " * 1200, "c1")]),
        ai.ModelResponse([ai.TextPart("Done.")]),
    ]
    with open_model("openai:smol", url) as model, pytest.raises(ModelHTTPError) as caught:
        await Agent(model.model).run("And?", message_history=history, model_settings=model.settings)
    assert parse_overflow(caught.value)
