"""Midfold for the OpenAI Agents SDK: `agent = Midfold(Session(budget=8_000)).wrap(agent)`."""

from __future__ import annotations

import asyncio
import dataclasses
import inspect
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing
from functools import cached_property
from typing import Any, TypeVar, cast

from midfold import MidfoldError, View
from midfold.adapters._fitting import (
    Adapter,
    Fitter,
    Json,
    Request,
    missing_extra,
    parse_arguments,
    tool_schema,
)
from midfold.context.retrieval.recall import RECALL_TOOL

try:
    import agents as sdk
    from agents.items import TResponseStreamEvent
except ImportError as error:
    raise missing_extra("openai-agents") from error

__all__ = ["Midfold"]

AnyAgent = TypeVar("AnyAgent", bound=sdk.Agent[Any])

# The Responses API may accept a stream and refuse the input after these events.
EVENTS_WITHOUT_OUTPUT = {"response.created", "response.in_progress", "response.failed", "error"}


class Midfold(Adapter):
    """An `Adapter` whose `scope` gets the `RunContextWrapper`, and `pin` Responses items."""

    @cached_property
    def _runs(self) -> weakref.WeakKeyDictionary[object, list[Recall]]:
        return weakref.WeakKeyDictionary()

    def wrap(self, agent: AnyAgent, *, model_provider: sdk.ModelProvider | None = None) -> AnyAgent:
        """A copy of the agent that uses Midfold, as do the agents in its `handoffs`.

        `model_provider` looks up models that are given by name.
        """
        return cast(AnyAgent, self._wrap(agent, model_provider or sdk.MultiProvider(), {}))

    def _wrap(self, agent: Any, provider: sdk.ModelProvider, copies: dict[int, Any]) -> Any:
        if isinstance(agent, FittedAgent) or not isinstance(agent, sdk.Agent):
            return agent
        if id(agent) not in copies:
            extras = {"recall_for": staticmethod(self._recall_for), "provider": provider}
            kind = type(type(agent).__name__, (FittedAgent, type(agent)), extras)
            fields = {f.name: getattr(agent, f.name) for f in dataclasses.fields(agent) if f.init}
            copies[id(agent)] = copy = kind(**fields)
            copy.handoffs = [self._wrap(target, provider, copies) for target in agent.handoffs]
        return copies[id(agent)]

    def _recall_for(self, run: sdk.RunContextWrapper[Any]) -> Recall:
        """Runs can be given one context wrapper, but those at the same time differ in task.

        A run's first turn has a task of its own, and the next turn takes over from it.
        """
        key = self._run_key(run, getattr(sdk.get_current_trace(), "group_id", None))
        recalls = self._runs[run] = [it for it in self._runs.get(run, ()) if not it.is_over]
        recall = next((it for it in recalls if it.is_free and it.fitter.key == key), None)
        if recall is None:
            recalls.append(recall := Recall(self._start(key, format="openai-responses")))
        recall.task = weakref.ref(cast(asyncio.Task[Any], asyncio.current_task()))
        return recall


class Recall(sdk.FunctionTool):
    """The tool of one run. A model is told nothing of its run, and finds its conversation here."""

    task: weakref.ref[asyncio.Task[Any]]

    def __init__(self, fitter: Fitter) -> None:
        async def recall(context: object, arguments: str) -> str:
            return await asyncio.to_thread(fitter.recall, parse_arguments(arguments))

        super().__init__(*RECALL_TOOL, recall, strict_json_schema=False)
        self.fitter, self.is_over = fitter, False

    @property
    def is_free(self) -> bool:
        task = self.task()
        return task is None or task.done() or task is asyncio.current_task()

    def saw(self, response: Any) -> None:
        fitter = self.fitter
        fitter.observe(response.usage and response.usage.input_tokens)
        if all(item.type in ("message", "reasoning") for item in response.output):
            self.is_over = fitter.adapter._hold(fitter)


class FittedAgent(sdk.Agent[Any]):
    """Mixed into the class of the user's agent, so that its clones use Midfold too."""

    recall_for: Any
    provider: sdk.ModelProvider

    def __post_init__(self) -> None:
        super().__post_init__()  # type: ignore[no-untyped-call]
        if not isinstance(self.model, FittedModel):
            self.model = FittedModel(self.model, self.provider)
        if self.tool_use_behavior == "stop_on_first_tool":
            self.tool_use_behavior = stop_on_first_other_tool

    async def get_all_tools(self, run_context: sdk.RunContextWrapper[Any]) -> list[sdk.Tool]:
        refuse_replaced_model()
        return [*await super().get_all_tools(run_context), self.recall_for(run_context)]


class FittedModel(sdk.Model):
    """The SDK's input filter sees neither tools nor errors, so Midfold wraps the model."""

    def __init__(self, choice: sdk.Model | str | None, provider: sdk.ModelProvider) -> None:
        self._choice = choice
        self._provider = provider

    @property
    def wrapped(self) -> sdk.Model:
        choice = self._choice
        return choice if isinstance(choice, sdk.Model) else self._provider.get_model(choice)

    def __getattr__(self, name: str) -> Any:
        # The runner probes models for optional features, such as a key for the prompt cache.
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.wrapped, name)

    def get_retry_advice(self, request: sdk.ModelRetryAdviceRequest) -> sdk.ModelRetryAdvice | None:
        return self.wrapped.get_retry_advice(request)

    async def close(self) -> None:
        await self.wrapped.close()

    async def get_response(self, *positional: Any, **named: Any) -> sdk.ModelResponse:
        call = name_arguments(positional, named)
        recall, request = find_recall(call), read_request(call)
        fitter = recall.fitter
        while True:
            call["input"] = write_view(await fitter.afit(request), call)
            try:
                response = await self.wrapped.get_response(**call)
            except Exception as error:
                if not fitter.session.overflowed(error):
                    raise
            else:
                recall.saw(response)
                return response

    async def stream_response(
        self, *positional: Any, **named: Any
    ) -> AsyncIterator[TResponseStreamEvent]:
        call = name_arguments(positional, named)
        recall, request = find_recall(call), read_request(call)
        fitter = recall.fitter
        while True:
            call["input"] = write_view(await fitter.afit(request), call)
            stream = cast(AsyncGenerator[Any], self.wrapped.stream_response(**call))
            async with aclosing(stream):
                try:
                    opening = await until_output(stream)
                except Exception as error:
                    if fitter.session.overflowed(error):
                        continue
                    raise
                async for event in chain(opening, stream):
                    if event.type == "response.completed":
                        recall.saw(event.response)
                    yield event
                return


def stop_on_first_other_tool(
    context: object, results: list[sdk.FunctionToolResult]
) -> sdk.ToolsToFinalOutputResult:
    """A recalled page is for the model, and is never the run's output."""
    outputs = [result.output for result in results if not isinstance(result.tool, Recall)]
    return sdk.ToolsToFinalOutputResult(bool(outputs), outputs[0] if outputs else None)


def name_arguments(positional: tuple[Any, ...], named: Json) -> Json:
    names = list(inspect.signature(sdk.Model.get_response).parameters)[1:]
    return dict(zip(names, positional, strict=False)) | named


def refuse_replaced_model() -> None:
    """The SDK shows an agent nothing of its run's config, so it is read from the runner's frame."""
    frame = inspect.currentframe()
    while frame and not isinstance(frame.f_locals.get("run_config"), sdk.RunConfig):
        frame = frame.f_back if frame.f_globals.get("__package__") != "asyncio" else None
    model = frame.f_locals["run_config"].model if frame else None
    if model is not None and not isinstance(model, FittedModel):
        raise MidfoldError(
            "RunConfig(model=...) replaces the agent's model, and Midfold with it. Choose the "
            "model on the agent instead: midfold.wrap(agent.clone(model=...))."
        )


def find_recall(call: Json) -> Recall:
    if call["previous_response_id"] or call["conversation_id"]:
        raise MidfoldError(
            "With previous_response_id or conversation_id the provider keeps the history, so "
            "Midfold cannot fit it. Pass the runner a session, or result.to_input_list()."
        )
    for tool in call["tools"]:
        if isinstance(tool, Recall):
            return tool
    raise MidfoldError("This model belongs to a wrapped agent. Wrap each agent that uses it.")


def read_request(call: Json) -> Request:
    tools = [read_tool(tool) for tool in call["tools"]]
    tools += [
        tool_schema(handoff.tool_name, handoff.tool_description, handoff.input_json_schema)
        for handoff in call["handoffs"]
    ]
    if (output := call["output_schema"]) and not output.is_plain_text():
        tools.append(output.json_schema())
    items = call["input"]  # These are the engine's own format, and it reads only the new ones.
    if isinstance(items, str):
        items = [{"content": items, "role": "user"}]
    return Request(items, tools, call["system_instructions"])


def read_tool(tool: sdk.Tool) -> Json:
    parameters = getattr(tool, "params_json_schema", {})
    return tool_schema(tool.name, getattr(tool, "description", None), parameters)


def write_view(view: View, call: Json) -> list[Any]:
    """Models that take no cache options refuse marks, too."""
    return view.with_cache_marks() if call["model_settings"].prompt_cache_options else view.messages


async def until_output(stream: AsyncIterator[Any]) -> list[Any]:
    """Hold the first events back, so that the user sees nothing of a refused attempt."""
    events = []
    async for event in stream:
        events.append(event)
        if event.type not in EVENTS_WITHOUT_OUTPUT:
            break
    return events


async def chain(first: Iterable[Any], rest: AsyncIterator[Any]) -> AsyncIterator[Any]:
    for event in first:
        yield event
    async for event in rest:
        yield event
