"""A llama.cpp server behind pydantic-ai's ordinary Model interface."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import httpx2
from pydantic_ai import RunContext
from pydantic_ai.exceptions import ModelAPIError, ModelHTTPError
from pydantic_ai.messages import ModelMessage, ModelResponse, ModelResponseStreamEvent
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.settings import ModelSettings, ToolOrOutput
from pydantic_ai.usage import RequestUsage

from midfold.models.runtime import Runtime
from midfold.models.turns import TurnRules, is_looping
from midfold.notices import Reading, notify

PROVIDER = "local"
_SAMPLING = {
    *("max_tokens", "temperature", "top_p", "seed"),
    *("presence_penalty", "frequency_penalty", "logit_bias"),
}


class LocalModel(Model):
    def __init__(self, name: str, runtime: Runtime) -> None:
        super().__init__(
            settings={"temperature": 0, "seed": 0},
            profile={
                "context_window": runtime.window,
                "supports_json_schema_output": True,
                "supports_inline_system_prompts": True,
                "may_tokenize_special_tokens_in_content": True,
            },
        )
        self._name = name
        self._runtime = runtime

    @property
    def model_name(self) -> str:
        return self._name

    @property
    def system(self) -> str:
        return PROVIDER

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        # Streamed all the same, since hanging up on a stream is what stops the generation.
        async with self.request_stream(messages, model_settings, model_request_parameters) as reply:
            async for _ in reply:
                pass
        return reply.get()

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncIterator[StreamedResponse]:
        settings, parameters = self.prepare_request(model_settings, model_request_parameters)
        settings = settings or {}
        turn = _next_turn(parameters, settings)
        instructions = self._get_instruction_parts(messages, parameters) or []
        chat = turn.chat("\n\n".join(part.content for part in instructions), messages)
        body = {name: value for name, value in settings.items() if name in _SAMPLING}
        body |= {"stream": True, "return_progress": True, "grammar": turn.grammar() or ""}
        body["stop"] = settings.get("stop_sequences", [])
        async with httpx2.AsyncClient(**self._runtime.connection) as client:
            rendered = await self._post(client, "/apply-template", {"messages": chat})
            body["prompt"] = json.loads(await rendered.aread())["prompt"]
            response = await self._post(client, "/completion", body)
            yield _Reply(parameters, self._name, turn, response)

    async def _post(self, client: httpx2.AsyncClient, path: str, body: Any) -> httpx2.Response:
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace")  # Lone surrogates.
        with _as_model_error(self._name):
            request = client.build_request("POST", path, content=content)
            response = await client.send(request, stream=True)
            if response.is_error:
                problem = json.loads(await response.aread())["error"]
                raise ModelHTTPError(response.status_code, self._name, problem)
        return response


def _next_turn(parameters: ModelRequestParameters, settings: ModelSettings) -> TurnRules:
    """`tool_choice` narrows the grammar alone, so that the prompt and its cache stay the same."""
    output = parameters.output_object.json_schema if parameters.output_object else None
    functions, endings = parameters.declared_function_tools, parameters.output_tools
    tools, may_answer = [*functions, *endings], parameters.allow_text_output
    match settings.get("tool_choice"):
        case "none" | []:
            allowed = endings
        case "required":
            allowed, may_answer = functions, False
        case list(names):
            allowed, may_answer = [tool for tool in tools if tool.name in names], False
        case ToolOrOutput(function_tools=names):
            allowed = [tool for tool in functions if tool.name in names] + endings
        case _:
            allowed = tools
    return TurnRules(tools, allowed, output, may_answer or not allowed)


@contextmanager
def _as_model_error(name: str) -> Iterator[None]:
    try:
        yield
    except httpx2.TransportError as error:
        raise ModelAPIError(name, f"The local model stopped: {error!r}") from error


@dataclass
class _Reply(StreamedResponse):
    name: str
    turn: TurnRules
    response: httpx2.Response
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    async def _get_event_iterator(self) -> AsyncIterator[ModelResponseStreamEvent]:
        reply, shown = "", 0
        async for chunk in self._chunks():
            if progress := chunk.get("prompt_progress"):
                read, tokens = (progress[key] - progress["cache"] for key in ("processed", "total"))
                if read < tokens:
                    notify(Reading(self.name, read, tokens))
            reply += chunk["content"]
            if fresh := self.turn.text_so_far(reply)[shown:]:
                shown += len(fresh)
                for event in self._parts_manager.handle_text_delta(vendor_part_id=0, content=fresh):
                    yield event
            if chunk["stop"]:
                self._finish(chunk)
            elif is_looping(reply):
                self.finish_reason = "length"
                await self.response.aclose()
                break
        if call := self.turn.call(reply):
            yield self._parts_manager.handle_tool_call_part(
                vendor_part_id=1, tool_name=call[0], args=call[1]
            )

    async def _chunks(self) -> AsyncIterator[dict[str, Any]]:
        with _as_model_error(self.name):
            pending = b""  # Split as bytes: text would also be split at U+2028.
            async for received in self.response.aiter_bytes():
                *lines, pending = (pending + received).split(b"\n")
                for line in lines:
                    if line.startswith(b"data: "):
                        yield self._checked(json.loads(line[6:]))

    def _checked(self, chunk: dict[str, Any]) -> dict[str, Any]:
        if problem := chunk.get("error"):
            raise ModelHTTPError(problem.get("code", 500), self.name, problem)
        return chunk

    def _finish(self, last: dict[str, Any]) -> None:
        self.finish_reason = "length" if last["stop_type"] == "limit" else "stop"
        self.provider_details = {"timings": last["timings"]}
        self._usage = RequestUsage(
            input_tokens=last["tokens_evaluated"],
            cache_read_tokens=last["timings"]["cache_n"],
            output_tokens=last["tokens_predicted"],
        )

    async def close_stream(self) -> None:
        await self.response.aclose()

    @property
    def model_name(self) -> str:
        return self.name

    @property
    def provider_name(self) -> str:
        return PROVIDER

    @property
    def provider_url(self) -> None:
        return None

    @property
    def timestamp(self) -> datetime:
        return self.started
