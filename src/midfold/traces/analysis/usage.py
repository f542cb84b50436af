"""Tokens and cost by model."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from midfold.traces.analysis.tree import Node, Tree


class ModelCall(NamedTuple):
    node: Node
    model: str | None
    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0
    cost: float | None = None


@dataclass(frozen=True)
class ModelUsage:
    model: str | None
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None  # US dollars, as recorded or at list prices; None if neither is known
    cached_tokens: int = 0


def model_calls(tree: Tree) -> list[ModelCall]:
    """By start. The store has left each call's usage on one span."""
    calls = [
        ModelCall(
            node, s.model, s.input_tokens or 0, s.output_tokens or 0, s.cached_tokens or 0, s.cost
        )
        for node in tree.nodes
        if (s := node.span).input_tokens or s.output_tokens or s.cost
    ]
    return sorted(calls, key=lambda call: call.node.start_ns)


def usage_by_model(calls: Iterable[ModelCall]) -> list[ModelUsage]:
    """Most expensive first."""
    by_model = defaultdict(list)
    for call in calls:
        by_model[call.model].append(call)
    rows = [
        ModelUsage(
            model,
            len(group),
            sum(call.input_tokens for call in group),
            sum(call.output_tokens for call in group),
            _total_cost(call.cost for call in group),
            sum(call.cached_tokens for call in group),
        )
        for model, group in by_model.items()
    ]
    return sorted(rows, key=lambda row: (-(row.cost or 0), -row.input_tokens, row.model or ""))


def total_usage(rows: list[ModelUsage]) -> ModelUsage:
    """Its cost is that of the models whose price is known."""
    sent, received = sum(r.input_tokens for r in rows), sum(r.output_tokens for r in rows)
    calls, cached = sum(row.calls for row in rows), sum(row.cached_tokens for row in rows)
    return ModelUsage(None, calls, sent, received, _total_cost(row.cost for row in rows), cached)


def _total_cost(costs: Iterable[float | None]) -> float | None:
    known = [cost for cost in costs if cost is not None]
    return round(sum(known), 12) if known else None
