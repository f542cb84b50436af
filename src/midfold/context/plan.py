"""Decides when to fold. A pure function of the log, the last layout and the limits."""

from dataclasses import replace

from midfold.context.anchors import BULKY_SHARE, OVERSIZED_SHARE
from midfold.context.folding import Limits, fold, room_beside_head
from midfold.context.layout import Layout, size, step_tokens
from midfold.context.log import Log
from midfold.context.policies.base import Policy
from midfold.context.squeeze import compacted, squeeze

RECALLED_SHARE = 0.12  # of the room: kept free at a new request, for what it brings back


def plan(log: Log, layout: Layout, limits: Limits, policy: Policy) -> Layout:
    """Keep the current layout while it fits, so that the provider's prompt cache stays warm."""
    if _is_outdated(log, layout, limits):
        layout = Layout(folds=layout.folds + 1, thinking_from=log.newest_reply())
        limits = replace(limits, credit=0)
    high_mark = _high_mark(log, layout, limits)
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


def _high_mark(log: Log, layout: Layout, limits: Limits) -> int:
    is_new_request = layout.cut and log.entries[-1].is_request and layout.served < len(log.entries)
    reserve = RECALLED_SHARE * room_beside_head(log, layout, limits) if is_new_request else 0
    return limits.tokens + limits.credit - int(reserve)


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
    return replace(smaller, budget=limits.budget)
