"""Decides when to fold. A pure function of the log, the last layout and the limits."""

from dataclasses import replace

from midfold.context.core.layout import Layout, size, step_tokens
from midfold.context.core.log import Log
from midfold.context.planning.anchors import BULKY_SHARE, OVERSIZED_SHARE, DoesNotFit
from midfold.context.planning.folding import Budget, fold, reserve, room_beside_head
from midfold.context.planning.squeeze import compacted, squeeze
from midfold.context.policies.base import Policy


def plan(log: Log, layout: Layout, budget: Budget, policy: Policy) -> Layout:
    """Keep the current layout while it fits, so that the provider's prompt cache stays warm."""
    if not log.entries:
        if budget.tokens < 0:
            raise DoesNotFit(0)
        return Layout()
    if _is_outdated(log, layout, budget):
        layout = Layout(revision=layout.revision + 1, thinking_from=log.newest_reply())
        budget = replace(budget, credit=0)
    high_mark = budget.tokens + budget.credit - (reserve(log, layout, budget) if layout.cut else 0)
    if size(log, layout, stop_over=high_mark) <= high_mark:
        return layout
    return _with_newest_shrunk(log, layout, budget) or fold(log, layout, budget, policy)


def _is_outdated(log: Log, layout: Layout, budget: Budget) -> bool:
    """Whether something must come back: for a new pin, or because the budget has grown."""
    if any(layout.is_folded(log.step_at(pin)) for pin in budget.pins):
        return True
    if not 0 < layout.budget < budget.declared:
        return False
    return (
        budget.declared >= 3 * layout.budget or size(log, Layout(), budget.tokens) <= budget.tokens
    )


def _with_newest_shrunk(log: Log, layout: Layout, budget: Budget) -> Layout | None:
    """No fold is needed if a bulky step fits compacted, or an oversized one fits shrunk."""
    newest, room = log.steps[-1], room_beside_head(log, layout, budget)
    tokens = step_tokens(log, newest, layout)
    if newest in log.head() or tokens <= BULKY_SHARE * room:
        return None
    if tokens <= room:
        smaller = compacted(log, newest, layout)
    else:
        smaller = squeeze(log, [newest], layout, int(OVERSIZED_SHARE * room))
    if size(log, smaller, stop_over=budget.tokens) > budget.tokens:
        return None
    return replace(smaller, budget=budget.declared, revision=layout.revision + 1)
