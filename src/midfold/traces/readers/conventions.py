"""Finds a span's kind, model, tokens, input and output under each convention's names.

In order of precedence: OpenInference, OpenTelemetry GenAI, MLflow, Langfuse, OpenLLMetry, the
Vercel AI SDK, Google ADK, Pydantic AI and Logfire.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from midfold.traces.readers import messages
from midfold.traces.readers.problems import Record
from midfold.traces.readers.values import as_record, decoded, first, number_in, to_text

KIND = (
    "openinference.span.kind",
    "mlflow.spanType",
    "langfuse.observation.type",
    "langsmith.span.kind",
    "traceloop.span.kind",
    "gen_ai.span.kind",
)
OPERATION = ("gen_ai.operation.name", "llm.request.type", "ai.operationId")
MODEL = (
    "llm.model_name",
    "embedding.model_name",
    "reranker.model_name",
    "gen_ai.response.model",
    "gen_ai.request.model",
    "mlflow.llm.model",
    "langfuse.observation.model.name",
    "llm.response.model",
    "llm.request.model",
    "ai.response.model",
    "ai.model.id",
)
INPUT_TOKENS = (
    "llm.token_count.prompt",
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.prompt_tokens",
    "llm.usage.prompt_tokens",
    "ai.usage.inputTokens",
    "ai.usage.promptTokens",
    "ai.usage.tokens",
)
OUTPUT_TOKENS = (
    "llm.token_count.completion",
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.usage.completion_tokens",
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
)
USAGE = ("mlflow.chat.tokenUsage", "langfuse.observation.usage_details")
INPUT = (
    "input.value",
    "gen_ai.input.messages",
    "gen_ai.prompt",
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.args",
    "gen_ai.retrieval.query.text",
    "mlflow.spanInputs",
    "langfuse.observation.input",
    "traceloop.entity.input",
    "ai.prompt.messages",
    "ai.prompt",
    "ai.toolCall.args",
    "ai.toolCall.input",
    "ai.value",
    "ai.values",
    "gcp.vertex.agent.tool_call_args",
    "gcp.vertex.agent.llm_request",
    "tool_arguments",
    "request_data",
)
OUTPUT = (
    "output.value",
    "gen_ai.output.messages",
    "gen_ai.completion",
    "gen_ai.tool.call.result",
    "gen_ai.output",
    "gen_ai.retrieval.documents",
    "mlflow.spanOutputs",
    "langfuse.observation.output",
    "traceloop.entity.output",
    "ai.response.text",
    "ai.response.object",
    "ai.response.toolCalls",
    "ai.toolCall.result",
    "ai.toolCall.output",
    "gcp.vertex.agent.tool_response",
    "gcp.vertex.agent.llm_response",
    "tool_response",
    "final_result",
    "response_data",
)
KEYS = frozenset(KIND + OPERATION + MODEL + INPUT_TOKENS + OUTPUT_TOKENS + USAGE + INPUT + OUTPUT)
_KINDS = {
    "llm": (
        *("chat", "chat_model", "generation", "completion", "text_completion", "call_llm"),
        *("generate_content", "dogenerate", "dostream", "responses"),
    ),
    "embedding": ("embeddings", "doembed"),
    "tool": ("execute_tool", "toolcall"),
    "agent": ("invoke_agent", "create_agent"),
    "retriever": ("retrieval",),
    "reranker": ("rerank",),
    "chain": (
        *("workflow", "task", "invoke_workflow", "generatetext", "streamtext"),
        *("generateobject", "streamobject", "embed", "embedmany"),
    ),
}
SYNONYMS = {word: kind for kind, words in _KINDS.items() for word in (kind, *words)}
NO_KIND = {"", "unknown", "span", "none"}
_INPUT_USAGE = ("input_tokens", "prompt_tokens", "promptTokens", "inputTokens", "input")
_OUTPUT_USAGE = ("output_tokens", "completion_tokens", "completionTokens", "outputTokens", "output")


class Meaning(NamedTuple):
    """The columns that say what a span did."""

    kind: str | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    input: str | None = None
    output: str | None = None


def interpret(attributes: Record, events: Sequence[Record]) -> Meaning:
    model = _model(attributes)
    kind = kind_named(first(attributes, KIND)) or _implied_kind(attributes, model)
    tokens = count(first(attributes, INPUT_TOKENS)), count(first(attributes, OUTPUT_TOKENS))
    if tokens == (None, None) and (usage := first(attributes, USAGE)):
        tokens = tokens_used(usage)
    given, returned = _content(attributes, INPUT), _content(attributes, OUTPUT)
    if kind or events:
        given = given or to_text(messages.sent(attributes, events))
        returned = returned or to_text(messages.received(attributes, events))
    if kind in ("llm", "embedding"):  # Some record only the request and the reply as they were.
        model = model or _name(attributes.get("model") or as_record(given).get("model"))
        if tokens == (None, None) and returned and '"usage"' in returned:
            tokens = tokens_used(as_record(returned).get("usage"))
    return Meaning(kind, model, *tokens, given, returned)


def kind_named(name: Any) -> str | None:
    """The common word for a kind that a source states. Kinds that have none keep their name."""
    if not isinstance(name, str):
        return None
    word = name.strip('"').lower()
    return None if word in NO_KIND else SYNONYMS.get(word) or to_text(word)


def tokens_used(usage: Any) -> tuple[int | None, int | None]:
    """Input and output tokens, from a provider's or a platform's usage object."""
    usage = as_record(usage)
    return count(first(usage, _INPUT_USAGE)), count(first(usage, _OUTPUT_USAGE))


def count(value: Any) -> int | None:
    number = number_in(value) if isinstance(value, str) else value
    return int(number) if isinstance(number, int | float) and 0 <= number < 2**31 else None


def _model(attributes: Record) -> str | None:
    model = first(attributes, MODEL)
    if model is None and "llm.invocation_parameters" in attributes:
        model = first(as_record(attributes["llm.invocation_parameters"]), ("model", "model_name"))
    return _name(model)


def _name(model: Any) -> str | None:
    return to_text(model.strip('"')) if isinstance(model, str) else None


def _implied_kind(attributes: Record, model: str | None) -> str | None:
    for key in OPERATION:
        if key in attributes:
            operation = str(attributes[key]).rpartition(".")[2].lower()
            if operation in SYNONYMS:
                return SYNONYMS[operation]
    if "gen_ai.tool.name" in attributes:
        return "tool"
    if model:
        return "embedding" if "embedding.model_name" in attributes else "llm"
    is_agent = "agent_name" in attributes and "final_result" in attributes
    return "agent" if is_agent else None


def _content(attributes: Record, keys: Sequence[str]) -> str | None:
    """Google ADK writes "{}" under the keys that do not apply, so that comes last."""
    empty = None
    for key in keys:
        if key not in attributes:
            continue
        text = to_text(attributes[key])
        if text == "{}":
            empty = text
        elif text:
            is_quoted = key.startswith("mlflow.") and text.startswith('"')
            return to_text(decoded(text)) if is_quoted else text
    return empty
