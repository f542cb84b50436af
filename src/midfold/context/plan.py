"""Decides when to fold. A pure function of the log, the last layout and the limits."""

from dataclasses import replace

from midfold.context.anchors import BULKY_SHARE, OVERSIZED_SHARE
from midfold.context.folding import Limits, fold, reserve, room_beside_head
from midfold.context.layout import Layout, size, step_tokens
from midfold.context.log import Log
from midfold.context.policies.base import Policy
from midfold.context.squeeze import compacted, squeeze


def plan(log: Log, layout: Layout, limits: Limits, policy: Policy) -> Layout:
    """Keep the current layout while it fits, so that the provider's prompt cache stays warm."""
    if _is_outdated(log, layout, limits):
        layout = Layout(revision=layout.revision + 1, thinking_from=log.newest_reply())
        limits = replace(limits, credit=0)
    high_mark = limits.tokens + limits.credit - (reserve(log, layout, limits) if layout.cut else 0)
    if size(log, layout, stop_over=high_mark) <= high_mark:
        return layout
    return _with_newest_shrunk(log, layout, limits) or fold(log, layout, limits, policy)


def _is_outdated(log: Log, layout: Layout, limits: Limits) -> bool:
    """Whether something must come back: for a new pin, or because the budget has grown."""
    if any(layout.is_folded(log.step_at(pin)) for pin in limits.pins):
        return True
    if not 0 < layout.budget < limits.budget:
        return False
    return limits.budget >= 3 * layout.budget or size(log, Layout(), limits.tokens) <= limits.tokens


def _with_newest_shrunk(log: Log, layout: Layout, limits: Limits) -> Layout | None:
    """No fold is needed if a bulky step fits compacted, or an oversized one fits shrunk."""
    newest, room = log.steps[-1], room_beside_head(log, layout, limits)
    tokens = step_tokens(log, newest, layout)
    if newest in log.head() or tokens <= BULKY_SHARE * room:
        return None
    if tokens <= room:
        smaller = compacted(log, newest, layout)
    else:
        smaller = squeeze(log, [newest], layout, int(OVERSIZED_SHARE * room))
    if size(log, smaller, stop_over=limits.tokens) > limits.tokens:
        return None
    return replace(smaller, budget=limits.budget, revision=layout.revision + 1)
