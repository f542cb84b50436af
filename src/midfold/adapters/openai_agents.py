"""Midfold for the OpenAI Agents SDK: `agent = Midfold(Session(budget=8_000)).wrap(agent)`."""

from __future__ import annotations

import asyncio
import dataclasses
import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from midfold import MidfoldError, Session
from midfold.adapters._conversation import (
    Conversation,
    Json,
    OnView,
    Pin,
    Request,
    Settings,
    missing_extra,
    parse_arguments,
    tool_schema,
)
from midfold.context.recall import RECALL_TOOL

try:
    import agents as sdk
    from agents.items import TResponseStreamEvent
except ImportError as error:
    raise missing_extra("openai-agents") from error

__all__ = ["Midfold"]

AnyAgent = TypeVar("AnyAgent", bound=sdk.Agent[Any])

Tasks = WeakKeyDictionary[object, "Recall"]

# The Responses API may accept a stream and refuse the input after these events.
EVENTS_WITHOUT_OUTPUT = {"response.created", "response.in_progress", "response.failed", "error"}
HOSTED_CALLS = {"web_search_call", "file_search_call", "code_interpreter_call", "mcp_call"}


class Midfold:
    """Fits each request to the session's budget, offers `recall` and recovers from overflow.

    `pin` maps the history, as Responses items, to the positions that must not be folded.
    `on_view` is called with each View before it is sent.
    """

    def __init__(
        self, session: Session, *, pin: Pin | None = None, on_view: OnView | None = None
    ) -> None:
        self._settings = Settings(session, pin, on_view)
        self._runs: WeakKeyDictionary[object, Tasks] = WeakKeyDictionary()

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
        """Runs can be given one context wrapper, but those at the same time differ in task."""
        tasks = self._runs.setdefault(run, WeakKeyDictionary())
        task = asyncio.current_task()
        assert task
        if task not in tasks:
            name = getattr(sdk.get_current_trace(), "group_id", None)
            tasks[task] = Recall(self._settings.start(name, format="openai-responses"))
        return tasks[task]


class Recall(sdk.FunctionTool):
    """The tool of one run. A model is told nothing of its run, and finds its conversation here."""

    def __init__(self, conversation: Conversation) -> None:
        async def recall(context: object, arguments: str) -> str:
            return await asyncio.to_thread(conversation.recall, parse_arguments(arguments))

        super().__init__(*RECALL_TOOL, recall, strict_json_schema=False)
        self.conversation = conversation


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
        conversation, request = find_conversation(call), read_request(call)
        while True:
            call["input"] = (await conversation.afit(request)).messages
            try:
                response = await self.wrapped.get_response(**call)
            except Exception as error:
                if not conversation.session.overflowed(error):
                    raise
            else:
                conversation.observe(input_tokens(response))
                return response

    async def stream_response(
        self, *positional: Any, **named: Any
    ) -> AsyncIterator[TResponseStreamEvent]:
        call = name_arguments(positional, named)
        conversation, request = find_conversation(call), read_request(call)
        while True:
            call["input"] = (await conversation.afit(request)).messages
            stream = cast(AsyncGenerator[Any], self.wrapped.stream_response(**call))
            async with aclosing(stream):
                try:
                    opening = await until_output(stream)
                except Exception as error:
                    if conversation.session.overflowed(error):
                        continue
                    raise
                async for event in chain(opening, stream):
                    if event.type == "response.completed":
                        conversation.observe(input_tokens(event.response))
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


def find_conversation(call: Json) -> Conversation:
    if call["previous_response_id"] or call["conversation_id"]:
        raise MidfoldError(
            "With previous_response_id or conversation_id the provider keeps the history, so "
            "Midfold cannot fit it. Pass the runner a session, or result.to_input_list()."
        )
    for tool in call["tools"]:
        if isinstance(tool, Recall):
            return tool.conversation
    raise MidfoldError("This model belongs to a wrapped agent. Wrap each agent that uses it.")


def read_request(call: Json) -> Request:
    tools = [read_tool(tool) for tool in call["tools"]]
    tools += [
        tool_schema(handoff.tool_name, handoff.tool_description, handoff.input_json_schema)
        for handoff in call["handoffs"]
    ]
    if (output := call["output_schema"]) and not output.is_plain_text():
        tools.append(output.json_schema())
    items = cast(list[Json], sdk.ItemHelpers.input_to_new_input_list(call["input"]))
    return Request(items, tools, call["system_instructions"])


def read_tool(tool: sdk.Tool) -> Json:
    parameters = getattr(tool, "params_json_schema", {})
    return tool_schema(tool.name, getattr(tool, "description", None), parameters)


def input_tokens(response: Any) -> int | None:
    # A provider that ran tools itself bills several passes, which says nothing of one.
    if response.usage is None or any(item.type in HOSTED_CALLS for item in response.output):
        return None
    return int(response.usage.input_tokens)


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
