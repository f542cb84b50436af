"""Midfold for LangChain: `create_agent(model, middleware=[Midfold(Session(budget=8_000))])`."""

from __future__ import annotations

import weakref
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from midfold import Session, View
from midfold.adapters._converting import unchanging
from midfold.adapters._fitting import Adapter, Fitter, Json, Request, RunKey, missing_extra
from midfold.context.retrieval.recall import RECALL_TOOL
from midfold.formats.cache_marks import OPENAI_MARK

try:
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain.agents.structured_output import ProviderStrategy
    from langchain.tools import ToolRuntime
    from langchain_core import messages as lc
    from langchain_core.tools import StructuredTool
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.config import get_config
    from langgraph.runtime import get_runtime

    from midfold.adapters.langchain.messages import mark_head, read_message, states_of, write_view
except ImportError as error:
    raise missing_extra("langchain") from error

__all__ = ["Midfold"]


class Midfold(Adapter, AgentMiddleware[Any, Any]):
    """An `Adapter` whose `scope` gets the `Runtime`, and `pin` OpenAI chat messages."""

    def __init__(self, session: Session, **options: Any) -> None:
        super().__init__(session, **options)
        # Middleware has no object for a run, and the agent's state is the user's. So a fitter
        # waits under the identity of its newest reply, and is forgotten with that object.
        self._waiting: dict[int, Fitter] = {}
        name, about, schema = RECALL_TOOL
        recall = StructuredTool(name=name, description=about, args_schema=schema, func=self._recall)
        self.tools = [recall]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        fitter = self._resume(request)
        whole = read_request(request, fitter)
        while True:
            fitted = write_request(fitter.fit(whole), whole, request)
            try:
                return self._suspend(fitter, handler(fitted))
            except Exception as error:
                if not fitter.session.overflowed(error):
                    raise

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        fitter = self._resume(request)
        whole = read_request(request, fitter)
        while True:
            fitted = write_request(await fitter.afit(whole), whole, request)
            try:
                return self._suspend(fitter, await handler(fitted))
            except Exception as error:
                if not fitter.session.overflowed(error):
                    raise

    def _resume(self, request: ModelRequest[Any]) -> Fitter:
        history, key = request.state["messages"], self._key()
        # Taken out, so that two branches of one history cannot both continue it.
        waiting = self._waiting.pop(id(newest_reply(history)), None)
        return waiting if waiting and waiting.key == key else self._start(key)

    def _suspend(self, fitter: Fitter, response: ModelResponse[Any]) -> ModelResponse[Any]:
        if reply := newest_reply(response.result):
            fitter.observe(reply.usage_metadata["input_tokens"] if reply.usage_metadata else None)
            # A checkpointer gives the next run other objects, so a thread waits under its id.
            if reply.tool_calls or not self._hold(fitter):
                self._waiting[id(reply)] = fitter
                weakref.finalize(reply, self._waiting.pop, id(reply), None)
        return response

    def _recall(self, runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
        history, key = runtime.state["messages"], self._key()
        fitter = self._waiting.get(id(newest_reply(history)))
        if fitter is None or fitter.key != key:  # It was resumed from a checkpoint.
            fitter = self._start(key)
            fitter.session.fit([read_message(message) for message in history])
        return fitter.recall(arguments)

    def _key(self) -> RunKey:
        thread = get_config().get("configurable", {}).get("thread_id")
        return self._run_key(get_runtime(), None if thread is None else str(thread))


def newest_reply(history: Sequence[lc.BaseMessage]) -> lc.AIMessage | None:
    return next((m for m in reversed(history) if isinstance(m, lc.AIMessage)), None)


def read_request(request: ModelRequest[Any], fitter: Fitter) -> Request:
    tools = [t if isinstance(t, dict) else convert_to_openai_tool(t) for t in request.tools]
    tools += output_schemas(request.response_format)
    history = request.messages
    messages = fitter.conversions.of(
        history, states_of, lambda n: unchanging(read_message(history[n]))
    )
    return Request(messages, tools, request.system_prompt)


def output_schemas(strategy: Any) -> list[Json]:
    if specs := getattr(strategy, "schema_specs", None):
        return [spec.json_schema for spec in specs]
    return [ProviderStrategy(strategy.schema).schema_spec.json_schema] if strategy else []


def write_request(view: View, whole: Request, request: ModelRequest[Any]) -> ModelRequest[Any]:
    messages = write_view(view, whole.messages, request.messages)
    if mark := cache_mark(request):
        mark_head(messages, view, mark)
    return request.override(messages=messages)


def cache_mark(request: ModelRequest[Any]) -> Json:
    """The provider's mark, if the caller has turned prompt caching on."""
    if control := request.model_settings.get("cache_control"):
        return {"cache_control": control}
    options = getattr(request.model, "prompt_cache_options", None)
    return (
        dict([OPENAI_MARK]) if request.model_settings.get("prompt_cache_options", options) else {}
    )
