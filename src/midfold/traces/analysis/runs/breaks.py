"""Where a run's history was compacted or its prompt cache broke, and why."""

from dataclasses import dataclass, replace
from typing import Literal

from midfold.traces.analysis.runs.run import Prompt, Thread, ThreadMessage
from midfold.traces.analysis.tree import Node
from midfold.traces.prices import Rates, rates
from midfold.traces.span import has_clock
from midfold.traces.wording import counted

MIN_CACHED_TOKENS = 1_024  # Providers cache no shorter prompt.
MIN_LOST_SHARE = 0.2  # Caches work in blocks, and may lag a call or two behind.
MIN_SHRINKAGE = 0.2
CACHE_LIFETIME_NS = 300 * 10**9
LONG_CACHE_LIFETIME_NS = 3_600 * 10**9

Cause = Literal[
    "compacted",
    "rewritten",
    "shrank",
    "model",
    "tools",
    "system",
    "history",
    "idle",
    "turn",
    "unknown",
]
_CAUSES: dict[Cause, str] = {
    "compacted": "a summary took its place",
    "rewritten": "earlier messages were dropped or cut",
    "shrank": "the provider's count fell, though the recording shows nothing dropped",
    "model": "the model changed",
    "tools": "the tool schemas changed",
    "system": "the system prompt changed",
    "history": "an earlier message changed",
    "idle": "it expired in a pause of {}",
    "turn": "a new turn began, at which a provider may drop earlier thinking",
    "unknown": "the recording shows no cause",
}
COMPACTIONS = ("compacted", "rewritten", "shrank")


@dataclass(frozen=True)
class Break:
    call: int
    node: Node
    step: int
    cause: Cause
    tokens_before: int
    tokens: int
    lost_tokens: int  # sent before, and yet not read from the cache
    extra_cost: float | None  # of those, over their price in the cache
    idle_ns: int

    @property
    def is_compaction(self) -> bool:
        return self.cause in COMPACTIONS


def cause_of(found: Break) -> str:
    return _CAUSES[found.cause].format(counted(round(found.idle_ns / 60e9), "minute"))


def breaks_in(thread: Thread) -> list[Break]:
    found: list[Break | None] = []
    before: Prompt | None = None
    failed: tuple[Prompt, list[ThreadMessage]] | None = None
    for call, (prompt, dropped) in enumerate(thread.replay(), 1):
        if failed:  # It has no count, so what it changed shows in the next call.
            is_compacted, added = prompt.is_compacted or failed[0].is_compacted, failed[0].added
            prompt = replace(prompt, is_compacted=is_compacted, added=added + prompt.added)
            dropped, failed = failed[1] or dropped, None
        if before and before.usage and not prompt.usage:
            failed = prompt, dropped
            continue
        found.append(_break(call, before, prompt, dropped) if before else None)
        before = prompt
    return [each for each in found if each]


def _break(call: int, before: Prompt, prompt: Prompt, dropped: list[ThreadMessage]) -> Break | None:
    """`dropped` is the end of the previous prompt, from the first entry that differs."""
    old, new = (each.usage.input_tokens if each.usage else 0 for each in (before, prompt))
    cached = prompt.usage.cached_tokens if prompt.usage else 0
    lost = min(old, new) - cached
    idle_ns = prompt.node.start_ns - before.node.start_ns if has_clock(before.node.start_ns) else 0
    cause = _compaction(prompt, dropped, old, new)
    if not cause and lost >= max(MIN_CACHED_TOKENS, MIN_LOST_SHARE * old):
        cause = _change(before, prompt, dropped)
        span = before.node.span
        if not (span.cached_tokens or span.cache_write_tokens):
            # No cache is in use. A start that keeps changing would be why.
            cause = cause if cause in ("tools", "system") else None
        elif not cause:
            lifetime = LONG_CACHE_LIFETIME_NS if span.cache_write_1h_tokens else CACHE_LIFETIME_NS
            is_turn = any(entry.source in ("user", "program") for entry in prompt.added)
            cause = "idle" if idle_ns > lifetime else "turn" if is_turn else "unknown"
    if not cause:
        return None
    prices = _rates(prompt)
    extra = prices and lost * (_fresh_price(prompt, prices) - prices.cached)
    return Break(call, prompt.node, prompt.step, cause, old, new, lost, extra, idle_ns)


def token_prices(prompt: Prompt, tokens_before: int) -> tuple[float, float] | None:
    """In one call, the dollars for a new token and for one that was sent before."""
    if not (prompt.usage and (prices := _rates(prompt))):
        return None
    repeated = min(tokens_before, prompt.usage.input_tokens)
    hit_rate = min(prompt.usage.cached_tokens / repeated, 1) if repeated else 0
    fresh = _fresh_price(prompt, prices)
    return fresh, hit_rate * prices.cached + (1 - hit_rate) * fresh


def _compaction(prompt: Prompt, dropped: list[ThreadMessage], old: int, new: int) -> Cause | None:
    if prompt.is_compacted:
        return "compacted"
    gone = [e for e in set(dropped) - set(prompt.added) if e.source not in ("tools", "system")]
    if old and new:
        has_shrunk = new < old * (1 - MIN_SHRINKAGE) and old - new >= MIN_CACHED_TOKENS
        return None if not has_shrunk else "rewritten" if gone else "shrank"
    before, after = (sum(len(entry.text) for entry in each) for each in (dropped, prompt.added))
    return "rewritten" if len(gone) > 1 and after < before else None


def _change(before: Prompt, prompt: Prompt, dropped: list[ThreadMessage]) -> Cause | None:
    """A cache holds a prompt's start, so the first difference is what broke it."""
    if before.usage and prompt.usage and before.usage.model != prompt.usage.model:
        return "model"
    if not dropped:
        return None
    sources = {entry.source for entry in (dropped[0], *prompt.added[:1])}
    if "tools" in sources or "system" in sources:
        return "tools" if "tools" in sources else "system"
    kept_most = sum(len(entry.text) for entry in dropped) < MIN_CACHED_TOKENS * 4
    return None if kept_most else "history"


def _rates(prompt: Prompt) -> Rates | None:
    usage = prompt.usage
    if not (usage and usage.model):
        return None
    return rates(usage.model, usage.input_tokens, prompt.node.start_ns)


def _fresh_price(prompt: Prompt, prices: Rates) -> float:
    """Of a token that was not read from the cache. Writing it there may cost extra."""
    span = prompt.node.span
    fresh = max((span.input_tokens or 0) - (span.cached_tokens or 0), 1)
    written, long = span.cache_write_tokens or 0, span.cache_write_1h_tokens or 0
    extra = (written - long) * (prices.cache_write - prices.input)
    return prices.input + (extra + long * (prices.cache_write_1h - prices.input)) / fresh
