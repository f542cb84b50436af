"""Tokens and cost by model, with each call counted once."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from midfold.traces.analysis.tree import Node, Tree

DAY_NS = 86_400 * 10**9
# Prices rise with the size of the prompt, at multiples of this many tokens.
TIER_TOKENS = 8_000
# Asked for models whose names do not give their provider away, such as embeddings.
LIKELY_PROVIDERS = ("openai", "aws", "google", "cohere", "voyageai")


class Call(NamedTuple):
    node: Node
    model: str | None
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True)
class ModelUsage:
    model: str | None
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None  # US dollars at list prices; None if the model's price is not known


def model_calls(tree: Tree) -> list[Call]:
    """The spans that used tokens themselves, by start.

    Many frameworks repeat a call's usage on its wrapper, or sum it on the agent above.
    """
    calls = []
    below: dict[Node, tuple[int, int]] = {}
    for node in reversed(tree.nodes):
        span = node.span
        if not (span.input_tokens or span.output_tokens or node in below):
            continue
        sent, received = below.get(node, (0, 0))
        own = span.input_tokens or 0, span.output_tokens or 0
        if _repeats(node, own, (sent, received)):
            own = 0 if sent else own[0], 0 if received else own[1]
        if any(own):
            calls.append(Call(node, span.model or _model_above(node), *own))
        if node.parent and span.kind != "embedding":
            so_far = below.get(node.parent, (0, 0))
            below[node.parent] = so_far[0] + sent + own[0], so_far[1] + received + own[1]
    return sorted(calls, key=lambda call: call.node.start_ns)


def usage_by_model(calls: Iterable[Call]) -> list[ModelUsage]:
    """Dearest first."""
    by_model = defaultdict(list)
    for call in calls:
        by_model[call.model].append(call)
    rows = [
        ModelUsage(
            model,
            len(group),
            sum(call.input_tokens for call in group),
            sum(call.output_tokens for call in group),
            _cost(model, group) if model else None,
        )
        for model, group in by_model.items()
    ]
    return sorted(rows, key=lambda row: (-(row.cost or 0), -row.input_tokens, row.model or ""))


def _repeats(node: Node, own: tuple[int, int], below: tuple[int, int]) -> bool:
    """An LLM span may also be a call in its own right, whose tools made further calls."""
    if node.span.kind != "llm" or own == below:
        return True
    return any(child.span.kind == "llm" for child in node.children)


def _model_above(node: Node) -> str | None:
    return node.parent.span.model if node.parent else None


def _cost(model: str, calls: list[Call]) -> float | None:
    total = 0.0
    for node, _, sent, received in calls:
        rates = _rates(model, max(sent - 1, 0) // TIER_TOKENS, node.start_ns // DAY_NS)
        if rates is None:
            return None
        total += sent * rates[0] + received * rates[1]
    return round(total, 8)


@lru_cache(maxsize=4096)
def _rates(model: str, tier: int, day: int) -> tuple[float, float] | None:
    """Dollars for a token in and a token out, from the table that ships with genai-prices."""
    from genai_prices import Usage, calc_price  # Slow to import, and many traces have no LLM.

    size = (tier + 1) * TIER_TOKENS
    usage = Usage(input_tokens=size, output_tokens=size)
    when = datetime.fromtimestamp(day * 86_400, UTC)
    for reference, provider_id in _spellings(model):
        try:
            price = calc_price(
                usage, reference, provider_id=provider_id, genai_request_timestamp=when
            )
        except LookupError:
            continue
        return float(price.input_price) / size, float(price.output_price) / size
    return None


def _spellings(model: str) -> list[tuple[str, str | None]]:
    """Gateways put the provider first, as in `mistral/mistral-small` or `openai:gpt-4o`."""
    prefixed = re.fullmatch(r"([\w-]+)[/:](?:.*/)?(.+)", model)
    provider, name = prefixed.groups() if prefixed else (None, model)
    return [(model, None), *((name, each) for each in (provider, None, *LIKELY_PROVIDERS))]
