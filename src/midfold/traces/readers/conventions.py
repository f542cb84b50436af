"""Finds a span's kind, model, usage, content, session and user under each convention's names.

In order of precedence: OpenInference, OpenTelemetry GenAI, MLflow, Langfuse, OpenLLMetry, the
Vercel AI SDK, Google ADK, Pydantic AI, Logfire, Claude Code and Codex.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from midfold.files.problems import Record
from midfold.traces.readers import messages, usage
from midfold.traces.readers.usage import NO_USAGE, TokenUsage
from midfold.traces.readers.values import as_record, decoded, first, to_text
from midfold.traces.span import valid_text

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
SESSION = (
    *("session.id", "gen_ai.conversation.id", "langfuse.session.id", "langfuse.trace.sessionId"),
    *("langfuse.sessionId", "langfuse.session_id", "langsmith.trace.session_id"),
    *("metadata.session_id", "metadata.thread_id", "metadata.conversation_id"),
    *("mlflow.trace.trace_metadata.mlflow.trace.session", "gcp.vertex.agent.session_id"),
    *("traceloop.association.properties.session_id", "ai.telemetry.metadata.sessionId"),
    *("conversation.id", "session_id"),
)
USER = (
    *("user.id", "enduser.id", "langfuse.user.id", "langfuse.trace.userId", "langfuse.userId"),
    *("langfuse.user_id", "metadata.user_id", "mlflow.trace.trace_metadata.mlflow.trace.user"),
    *("traceloop.association.properties.user_id", "ai.telemetry.metadata.userId", "user_id"),
)
RESPONSE = ("gen_ai.response.id", "ai.response.id", "response_id")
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
# Claude Code's spans, by their `span.type`. Its names are too plain to trust on other spans.
CLAUDE_CODE_KINDS = {"interaction": "agent", "llm_request": "llm", "tool": "tool"}
CLAUDE_CODE_INPUT = ("user_prompt", "tool_input", "full_command", "file_path", "new_context")
CLAUDE_CODE_OUTPUT = ("output", "content", "diff")  # in the event tool.output
CODEX_TURN = "codex.turn.token_usage.input_tokens"
MLFLOW_USAGE, LANGFUSE_USAGE = "mlflow.chat.tokenUsage", "langfuse.observation.usage_details"
_COST_OBJECTS = ("mlflow.llm.cost", "langfuse.observation.cost_details")
_GROUPS = {
    **{"kind": KIND, "operation": OPERATION, "model": MODEL, "input": INPUT, "output": OUTPUT},
    **{"session": SESSION, "user": USER, "response": RESPONSE, "costs": _COST_OBJECTS},
    **usage.ATTRIBUTES,
}
_HINTS = (
    *("llm.invocation_parameters", "gen_ai.tool.name", "span.type", "tool_name"),
    *(MLFLOW_USAGE, LANGFUSE_USAGE),
)
KEYS = frozenset(_HINTS).union(*_GROUPS.values())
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
CALL_KINDS = ("llm", "embedding")


class Meaning(NamedTuple):
    """What a format says of a span in fields of its own."""

    kind: str | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    input: str | None = None
    output: str | None = None


class Columns(NamedTuple):
    """The columns that say what a span did."""

    kind: str | None = None
    model: str | None = None
    input: str | None = None
    output: str | None = None
    usage: TokenUsage = NO_USAGE
    session_id: str | None = None
    user_id: str | None = None
    response_id: str | None = None


_UNSTATED, _NOTHING = Meaning(), Columns()


def interpret(
    attributes: Record, events: Sequence[Record], stated: Meaning | None = None
) -> Columns:
    """What a format has `stated` outranks the attributes."""
    known = KEYS.intersection(attributes)
    if not (known or events or stated):
        return _NOTHING
    kind, model, _, _, given, returned = stated or _UNSTATED
    found = {
        group: value
        for group, key in _grouped(known)
        if (value := attributes[key]) is not None and value != ""
    }
    model = model or _model(found.get("model"), attributes)
    kind = kind or kind_named(found.get("kind")) or _implied_kind(attributes, found, model)
    given = given or _content(found.get("input"), attributes, INPUT)
    returned = returned or _content(found.get("output"), attributes, OUTPUT)
    if (kind or events) and not (given and returned):
        given = given or to_text(messages.sent(attributes, events))
        returned = returned or to_text(messages.received(attributes, events))
    if kind and "span.type" in known:
        given = given or to_text(first(attributes, CLAUDE_CODE_INPUT))
        returned = returned or to_text(_claude_code_output(attributes, events))
    if not model and (kind in CALL_KINDS or CODEX_TURN in known):
        model = _name(attributes.get("model") or as_record(given).get("model"))
    used = _usage(attributes, found, stated, kind, returned)
    if not kind and (used.input_tokens or used.output_tokens):
        kind = "llm"
    session, user, response = found.get("session"), found.get("user"), found.get("response")
    return Columns(kind, model, given, returned, used, label(session), label(user), label(response))


def label(value: Any) -> str | None:
    return None if value is None else valid_text(str(value))


@lru_cache(maxsize=1024)
def _grouped(keys: frozenset[str]) -> list[tuple[str, str]]:
    """Each key with its group, the one that prevails last. An instrumentation's keys recur."""
    return [(group, key) for group, names in _GROUPS.items() for key in names[::-1] if key in keys]


def _usage(
    attributes: Record, found: Record, stated: Meaning | None, kind: str | None, reply: str | None
) -> TokenUsage:
    is_call = kind in CALL_KINDS
    has_object = MLFLOW_USAGE in attributes or LANGFUSE_USAGE in attributes
    if not (is_call or stated or has_object or "sent" in found or "received" in found):
        return NO_USAGE
    used = usage.settled(*_figures(attributes, found, stated))
    if MLFLOW_USAGE in attributes and not used.has_tokens:
        used = usage.usage_of(attributes[MLFLOW_USAGE])._replace(cost=used.cost)
    if LANGFUSE_USAGE in attributes and not used.has_tokens:
        used = usage.langfuse_usage(as_record(attributes[LANGFUSE_USAGE]))._replace(cost=used.cost)
    if stated:
        used = _fuller(used, usage.platform_usage(attributes, is_call))
    # Some record only the reply as it was, and many leave out what it says of cache and thinking.
    is_bare = is_call and used.cached_tokens is None
    if is_bare and reply and ("usage" in reply or (stated and "tokenUsage" in reply)):
        in_reply = usage.usage_in_reply(reply)
        if not used.output_tokens or used.input_tokens in _prompt_sizes(in_reply):
            used = _fuller(used, in_reply)
    return used if is_call or used.has_tokens else NO_USAGE  # A shop's span may have a `cost` too.


def _figures(attributes: Record, found: Record, stated: Meaning | None) -> tuple[Record, bool]:
    """A span's figures, and whether their convention leaves the cache out of the input."""
    is_cache_apart = False
    if attributes.get("span.type") == "llm_request" and "sent" not in found:
        found["sent"], found["received"] = map(attributes.get, ("input_tokens", "output_tokens"))
        is_cache_apart = True
    elif "ai.usage.cachedInputTokens" in attributes:  # AI SDK 5, unlike 6, does as Anthropic does.
        is_older = "ai.usage.inputTokenDetails.cacheReadTokens" not in attributes
        is_cache_apart = is_older and "anthropic" in str(attributes.get("ai.model.provider"))
    if stated and (stated.input_tokens, stated.output_tokens) != (None, None):
        reported = usage.count(found.get("sent")), usage.count(found.get("received"))
        is_cache_apart &= reported[0] == stated.input_tokens
        found["sent"] = reported[0] if stated.input_tokens is None else stated.input_tokens
        found["received"] = reported[1] if stated.output_tokens is None else stated.output_tokens
    if "costs" in found:
        found.setdefault("cost", first(as_record(found["costs"]), ("total_cost", "total")))
    return found, is_cache_apart


def _prompt_sizes(used: TokenUsage) -> tuple[int, int]:
    """With the cache and without."""
    sent = used.input_tokens or 0
    return sent, sent - (used.cached_tokens or 0) - (used.cache_write_tokens or 0)


def _fuller(used: TokenUsage, other: TokenUsage) -> TokenUsage:
    """Two accounts of one call. The smaller count has left something out."""
    pairs = zip(used[:-1], other[:-1], strict=True)
    counts = (max((n for n in pair if n is not None), default=None) for pair in pairs)
    return TokenUsage._make((*counts, other.cost if used.cost is None else used.cost))


def _claude_code_output(attributes: Record, events: Sequence[Record]) -> Any:
    said = (event["attributes"] for event in events if event["name"] == "tool.output")
    return attributes.get("response.model_output") or first(next(said, {}), CLAUDE_CODE_OUTPUT)


def kind_named(name: Any) -> str | None:
    """The common word for a kind that a source states. Kinds that have none keep their name."""
    if not isinstance(name, str):
        return None
    word = name.strip('"').lower()
    return None if word in NO_KIND else SYNONYMS.get(word) or to_text(word)


def _model(model: Any, attributes: Record) -> str | None:
    if model is None and "llm.invocation_parameters" in attributes:
        model = first(as_record(attributes["llm.invocation_parameters"]), ("model", "model_name"))
    return _name(model)


def _name(model: Any) -> str | None:
    return to_text(model.strip('"')) if isinstance(model, str) else None


def _implied_kind(attributes: Record, found: Record, model: str | None) -> str | None:
    for key in OPERATION if "operation" in found else ():
        if key in attributes:
            operation = str(attributes[key]).rpartition(".")[2].lower()
            if operation in SYNONYMS:
                return SYNONYMS[operation]
    if kind := CLAUDE_CODE_KINDS.get(str(attributes.get("span.type"))):
        return kind
    if CODEX_TURN in attributes:
        return "agent"
    if "gen_ai.tool.name" in attributes or ("tool_name" in attributes and "call_id" in attributes):
        return "tool"
    if model:
        return "embedding" if "embedding.model_name" in attributes else "llm"
    is_agent = "agent_name" in attributes and "final_result" in attributes
    return "agent" if is_agent else None


def _content(found: Any, attributes: Record, keys: Sequence[str]) -> str | None:
    """Google ADK writes "{}" under the keys that do not apply, so that comes last."""
    if found is None or (isinstance(found, str) and found != "{}" and found[0] != '"'):
        return to_text(found)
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
