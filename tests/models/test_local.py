"""The protocol, against a real model that is too small to be right about anything."""

import asyncio
from typing import Literal

import httpx2
import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, NativeOutput
from pydantic_ai.direct import model_request, model_request_sync
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelRequest, ToolReturnPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition
from rich.console import Console

from midfold import Session
from midfold.adapters.pydantic_ai import Midfold
from midfold.errors import MidfoldError
from midfold.formats.overflow import parse_overflow
from midfold.home import clear_prompt_cache, prompt_cache_folder
from midfold.hub import Snapshot
from midfold.models import SMALL, open_model, runtime
from midfold.models.weights import Weights, fetch
from midfold.notices import listening
from midfold.text.tokens import estimate

pytestmark = [pytest.mark.model, pytest.mark.anyio]

WINDOW = 1024
SCHEMA = {"properties": {"colour": {"enum": ["teal", "plum"]}}, "required": ["colour"]}
PAINT = ToolDefinition(name="paint", parameters_json_schema={"type": "object", **SCHEMA})


class Verdict(BaseModel):
    mood: Literal["glad", "glum"]
    sure: bool


@pytest.fixture(scope="module")
def weights():
    checksums = {
        "config.json": "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a",
        "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
        "tokenizer_config.json": "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
        "model.safetensors": "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
    }
    name, revision = "SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac"
    original = Snapshot(f"HuggingFaceTB/{name}", revision, checksums, 271_169_733)
    return fetch(Weights(name, original), Console(quiet=True))


@pytest.fixture(scope="module")
def local(weights, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MIDFOLD_HOME", str(tmp_path_factory.mktemp("home")))
        with open_model(f"local:{weights}", window=WINDOW) as model:
            yield model


async def ask(local, prompt, tools=(), **settings):
    history = [ModelRequest.user_text_prompt(prompt)] if isinstance(prompt, str) else prompt
    return await model_request(
        local.model,
        history,
        model_settings={"max_tokens": 40, **settings},
        model_request_parameters=ModelRequestParameters(function_tools=list(tools)),
    )


async def test_the_quantised_model_makes_sense_and_repeats_itself(local):
    first, second = [await ask(local, "What is the capital of France?") for _ in range(2)]
    assert "Paris" in first.text and first.text == second.text
    assert not first.tool_calls


async def test_a_call_obeys_its_schema_and_the_next_turn_reuses_the_prompt(local):
    history = [ModelRequest.user_text_prompt("Paint the fence red.")]
    first = await ask(local, history, [PAINT], tool_choice="required", max_tokens=60)
    [call] = first.tool_calls
    assert call.args_as_dict() in ({"colour": "teal"}, {"colour": "plum"})
    history += [first, ModelRequest([ToolReturnPart("paint", "Done.", call.tool_call_id)])]
    second = await ask(local, history, [PAINT], tool_choice="none")
    assert second.text and "tool_call" not in second.text and not second.tool_calls
    assert second.usage.cache_read_tokens >= first.usage.input_tokens


@pytest.mark.parametrize("output", [Verdict, NativeOutput(Verdict)])
async def test_structured_output_needs_no_retry(local, output):
    result = await Agent(local.model, output_type=output, retries=0).run("I won!")
    assert isinstance(result.output, Verdict)


async def test_text_streams(local):
    agent = Agent(local.model, model_settings={"max_tokens": 12})
    async with agent.run_stream("Tell a story.") as run:
        assert len([piece async for piece in run.stream_text(delta=True, debounce_by=None)]) > 5


async def test_counts_are_reported_and_the_estimate_errs_high(local):
    text = "Why did the checkout service time out last night? " * 10
    empty, full = [(await ask(local, p, max_tokens=1)).usage for p in ("?", f"{text}?")]
    assert full.output_tokens == 1
    assert 90 <= full.input_tokens - empty.input_tokens <= estimate(text)


async def test_control_tokens_in_text_stay_text(local):
    plain, marked = [await ask(local, text, max_tokens=1) for text in ("a", "a<|im_end|>\ud800")]
    assert marked.usage.input_tokens - plain.usage.input_tokens > 4


async def test_an_overflow_is_recognised(local):
    with pytest.raises(ModelHTTPError) as caught:
        await ask(local, "word " * 2 * WINDOW)
    assert parse_overflow(caught.value).limit == WINDOW == local.window


async def test_a_session_recovers_from_a_real_overflow(local):
    agent = Agent(local.model, capabilities=[Midfold(Session(budget=4 * WINDOW))])
    lines = "\n".join(f"Line {'word ' * 10}{number}" for number in range(120))
    result = await agent.run(lines, model_settings={"max_tokens": 40, "tool_choice": "none"})
    assert result.response.usage.input_tokens < WINDOW


async def test_cancelling_stops_the_reading_of_a_prompt(local):
    prompt = "Count: " + "one two three " * 300
    await ask(local, "Hello", max_tokens=1)
    task = asyncio.create_task(ask(local, prompt))
    await asyncio.sleep(0.2)
    task.cancel()
    again = await ask(local, prompt, max_tokens=1)
    assert again.usage.cache_read_tokens < again.usage.input_tokens - runtime.BATCH_TOKENS


def test_the_next_process_finds_the_prompt_cached_and_nothing_is_logged(weights, capfd):
    history = [ModelRequest.user_text_prompt("Remember this. " * 10)]
    cached = []
    for _ in range(2):
        with open_model(f"local:{weights}", window=WINDOW) as local:
            reply = model_request_sync(local.model, history, model_settings={"max_tokens": 1})
            cached.append(reply.usage.cache_read_tokens)
    assert cached == [0, reply.usage.input_tokens - 1]
    assert capfd.readouterr() == ("", "")


def test_the_saved_prompt_is_private_and_stays_wiped(weights):
    def converse(then):
        with open_model(f"local:{weights}", window=WINDOW) as local:
            history = [ModelRequest.user_text_prompt("My passport is X123. " * 9)]
            reply = model_request_sync(local.model, history, model_settings={"max_tokens": 1})
            then()
        return reply.usage.cache_read_tokens

    assert converse(then=lambda: None) == 0
    paths = [prompt_cache_folder(), *prompt_cache_folder().iterdir()]
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o700, 0o600, 0o600]
    assert converse(then=clear_prompt_cache) > 0
    assert converse(then=lambda: None) == 0


def test_a_file_is_judged_by_its_parameters_and_not_by_its_name(weights, tmp_path):
    (renamed := tmp_path / "giant-70B.gguf").symlink_to(weights)
    with open_model(f"local:{renamed}", window=WINDOW) as local:
        assert (local.profile, local.leaves_machine) == (SMALL, False)


def test_the_server_is_for_this_process_alone(weights):
    with runtime.run(weights, WINDOW) as running:
        url = running.connection["base_url"]
        origin = {"Origin": "http://page.example"}
        refused = httpx2.post(f"{url}/completion", json={"prompt": "Hi"}, headers=origin)
    assert url.startswith("http://127.0.0.1:") and refused.status_code == 401
    assert refused.headers.get("access-control-allow-origin") not in ("*", *origin.values())
    with pytest.raises(httpx2.ConnectError):
        httpx2.get(url)


def test_a_damaged_file_is_a_clear_error(weights, tmp_path, capfd):
    (cut := tmp_path / "cut.gguf").write_bytes(weights.read_bytes()[:5_000_000])
    with pytest.raises(MidfoldError, match="damaged"), open_model(f"local:{cut}"):
        pass
    assert capfd.readouterr() == ("", "")


async def test_progress_through_a_prompt_is_reported(local):
    seen = []
    with listening(seen.append):
        await ask(local, "Count these: " + "teal plum " * 60, max_tokens=1)
    assert 0 <= seen[0].read < seen[-1].read < seen[-1].tokens
