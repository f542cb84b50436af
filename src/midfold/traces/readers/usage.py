"""A call's tokens and cost, with cached tokens inside its input and thinking inside its output.

OpenTelemetry, OpenInference, LangChain and OpenAI count that way. Anthropic, Bedrock, Claude Code,
pi and Langfuse report the cache apart, and Gemini the thinking. Instrumentations often pass a
provider's figures through under a convention's names, so the figures themselves are asked first.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from midfold.files.problems import Record
from midfold.traces.readers.fields import plain
from midfold.traces.readers.literals import structured
from midfold.traces.readers.values import as_record, first, flattened, number_in, objects_in

MAX_COST = 1e9

# Each figure's attributes, in order of precedence.
ATTRIBUTES = {
    "sent": (
        *("llm.token_count.prompt", "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
        *("llm.usage.prompt_tokens", "ai.usage.inputTokens", "ai.usage.promptTokens"),
        *("ai.usage.tokens", "codex.turn.token_usage.input_tokens"),
    ),
    "received": (
        *("llm.token_count.completion", "gen_ai.usage.output_tokens"),
        *("gen_ai.usage.completion_tokens", "llm.usage.completion_tokens"),
        *("ai.usage.outputTokens", "ai.usage.completionTokens"),
        "codex.turn.token_usage.output_tokens",
    ),
    "read": (
        *("llm.token_count.prompt_details.cache_read", "gen_ai.usage.cache_read.input_tokens"),
        *("gen_ai.usage.cache_read_input_tokens", "gen_ai.usage.cache_read_tokens"),
        *("gen_ai.usage.input_tokens.cached", "gen_ai.usage.details.cache_read_tokens"),
        *("gen_ai.usage.details.cache_read_input_tokens", "gen_ai.usage.details.cached_tokens"),
        *("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
        *("codex.turn.token_usage.cached_input_tokens", "cache_read_tokens", "cached_tokens"),
    ),
    "written": (
        *("llm.token_count.prompt_details.cache_write", "gen_ai.usage.cache_creation.input_tokens"),
        *("gen_ai.usage.cache_write.input_tokens", "gen_ai.usage.cache_creation_input_tokens"),
        *("gen_ai.usage.cache_write_input_tokens", "gen_ai.usage.input_tokens.cache_write"),
        "gen_ai.usage.details.cache_write_tokens",
        "gen_ai.usage.details.cache_creation_input_tokens",
        "ai.usage.inputTokenDetails.cacheWriteTokens",
        "codex.turn.token_usage.cache_write_input_tokens",
        *("cache_creation_tokens", "cache_write_tokens"),
    ),
    "written_1h": (
        *("gen_ai.usage.cache_creation.ephemeral_1h_input_tokens", "cache_write_1h_tokens"),
    ),
    "thought": (
        *("llm.token_count.completion_details.reasoning", "gen_ai.usage.reasoning.output_tokens"),
        *("gen_ai.usage.reasoning_tokens", "gen_ai.usage.output_tokens.reasoning"),
        *("gen_ai.usage.details.thoughts_tokens", "llm.usage.reasoning_tokens"),
        *("ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"),
    ),
    "total": (
        *("llm.token_count.total", "gen_ai.usage.total_tokens", "llm.usage.total_tokens"),
        "ai.usage.totalTokens",
    ),
    "cost": (
        *("llm.cost.total", "gen_ai.usage.cost", "gen_ai.usage.total_cost"),
        *("gen_ai.cost.total_cost", "operation.cost", "cost_usd", "cost"),
    ),
    "input_cost": ("llm.cost.prompt", "gen_ai.usage.input_cost"),
    "output_cost": ("llm.cost.completion", "gen_ai.usage.output_cost"),
}
_DETAILS = ATTRIBUTES.keys() - {"sent", "received", "total"}
# Each figure's names in a provider's or a platform's usage object, as `plain` spells them.
_FIELDS = {
    "sent": ("inputtokens", "prompttokens", "prompttokencount", "input"),
    "received": ("outputtokens", "completiontokens", "candidatestokencount", "output"),
    "read": (
        *("prompttokensdetailscachedtokens", "inputtokensdetailscachedtokens", "cachedinputtokens"),
        *("inputtokendetailscacheread", "prompttokendetailscacheread", "cachedcontenttokencount"),
        *("cachereadinputtokens", "cacheread", "promptcachehittokens", "cachedtokens"),
    ),
    "written": (
        *("prompttokensdetailscachewritetokens", "inputtokensdetailscachewritetokens"),
        *("inputtokendetailscachecreation", "prompttokendetailscachecreation"),
        *("cachecreationinputtokens", "cachewriteinputtokens", "cachewrite"),
    ),
    "written_1h": (
        *("cachecreationephemeral1hinputtokens", "inputtokendetailsephemeral1hinputtokens"),
    ),
    "thought": (
        *("completiontokensdetailsreasoningtokens", "outputtokensdetailsreasoningtokens"),
        *("outputtokendetailsreasoning", "reasoningoutputtokens", "reasoningtokens"),
        "thoughtstokencount",
    ),
    "total": ("totaltokens", "totaltokencount", "total"),
    "cost": ("costtotal", "totalcost", "cost"),
}
_USAGE_OBJECTS = ("usage_metadata", "usageMetadata", "token_usage", "tokenUsage", "usage")
_LANGFUSE_COSTS = ("totalcost", "calculatedtotalcost", "costdetailstotal", "costtotal")


class TokenUsage(NamedTuple):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: int | None = None
    cost: float | None = None

    @property
    def has_tokens(self) -> bool:
        return self.input_tokens is not None or self.output_tokens is not None


NO_USAGE = TokenUsage()
_AS_ATTRIBUTES = (
    *("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"),
    *("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_creation.input_tokens"),
    *("gen_ai.usage.cache_creation.ephemeral_1h_input_tokens", "gen_ai.usage.cost"),
)


def settled(figures: Record, is_cache_apart: bool = False) -> TokenUsage:
    """`figures` has ATTRIBUTES' keys. `is_cache_apart` is what their convention says."""
    get = figures.get
    sent, received = count(get("sent")), count(get("received"))
    if _DETAILS.isdisjoint(figures):
        return TokenUsage(sent, received)
    read, written, thought = count(get("read")), count(get("written")), count(get("thought"))
    if (cache := (read or 0) + (written or 0)) or thought:
        unexplained = (count(get("total")) or 0) - (sent or 0) - (received or 0)
        both = cache + (thought or 0)
        if cache and (is_cache_apart or cache > (sent or 0) or unexplained in (cache, both)):
            sent = (sent or 0) + cache
        if thought and (thought > (received or 0) or unexplained in (thought, both)):
            received = (received or 0) + thought
    cost = dollars(get("cost"))
    if cost is None and ("input_cost" in figures or "output_cost" in figures):
        cost = (dollars(get("input_cost")) or 0) + (dollars(get("output_cost")) or 0) or None
    for_an_hour = written and min(count(get("written_1h")) or 0, written)
    return TokenUsage(sent, received, read, written, for_an_hour or None, cost)


def usage_of(reported: Any) -> TokenUsage:
    """From a provider's or a platform's usage object."""
    fields = {plain(str(key)): value for key, value in flattened(as_record(reported)).items()}
    figures = {figure: first(fields, names) for figure, names in _FIELDS.items()}
    figures["cost"] = dollars(figures["cost"]) or None  # They write 0 for a model with no price.
    # Anthropic's own object has no total. One that borrows its names and includes the cache has.
    is_anthropics = "inputtokens" in fields and "cachereadinputtokens" in fields
    return settled(figures, "cacheread" in fields or (is_anthropics and figures["total"] is None))


def usage_attributes(reported: Any) -> Record:
    """A usage object as OpenTelemetry's attributes."""
    pairs = zip(_AS_ATTRIBUTES, usage_of(reported), strict=True)
    return {key: value for key, value in pairs if value is not None}


def usage_in_reply(reply: str) -> TokenUsage:
    """The outermost usage object: each provider puts it somewhere else."""
    reported = filter(None, (first(each, _USAGE_OBJECTS) for each in objects_in(as_record(reply))))
    return next((used for used in map(usage_of, reported) if used.has_tokens), NO_USAGE)


def platform_usage(attributes: Record, is_call: bool) -> TokenUsage:
    """From the fields of a Langfuse observation or a LangSmith run, as their readers keep them."""
    if observation := _under("langfuse.", attributes):
        details = _under("usagedetails", observation) or _under("providedusagedetails", observation)
        cost = first(observation, _LANGFUSE_COSTS) or _under("costdetails", observation).get(
            "total"
        )
        return langfuse_usage(details)._replace(cost=dollars(cost) or None)
    if not is_call:  # A chain repeats the sum of its children.
        return NO_USAGE
    run = usage_of(_under("langsmith.", attributes))
    return run if any(run) else usage_of(_under("metadata.usage_metadata.", attributes))


def langfuse_usage(details: Record) -> TokenUsage:
    """Langfuse puts each token in one bucket, under a name of the integration's choosing."""
    buckets = {plain(key): count(value) or 0 for key, value in details.items()}

    def total(*words: str, among: Iterable[str] = buckets) -> int:
        return sum(buckets[key] for key in among if any(word in key for word in words))

    sent, received = total("input", "prompt", "cache"), total("output", "completion", "reasoning")
    whole = buckets.get("input", 0), buckets.get("output", 0)
    if sum(whole) == buckets.get("total"):  # Older integrations list the parts beside the whole.
        sent, received = whole
    cache = [key for key in buckets if "cache" in key]
    written = total("creation", "write", among=cache)
    figures = sent, received, total("cache") - written, written, total("1h", among=cache)
    return TokenUsage(*(count(figure) or None for figure in figures))


def count(value: Any) -> int | None:
    if value is None or (type(value) is int and 0 <= value < 2**31):
        return value
    number = number_in(value) if isinstance(value, str) else value
    return int(number) if isinstance(number, int | float) and 0 <= number < 2**31 else None


def dollars(value: Any) -> float | None:
    if value is None or isinstance(value, bool):
        return None
    try:
        amount = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return None
    return amount if 0 <= amount < MAX_COST else None


def _under(prefix: str, record: Record) -> Record:
    """What is nested under a prefix, by plain name. A table holds it as JSON in one cell."""
    nested = {key[len(prefix) :]: value for key, value in record.items() if key.startswith(prefix)}
    return {
        plain(key): value
        for key, value in (as_record(structured(nested.get(""))) or nested).items()
    }
