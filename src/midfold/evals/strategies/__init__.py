"""The ways to fit a history to a budget, by name."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from midfold.errors import MidfoldError
from midfold.evals.strategies.base import Strategy
from midfold.evals.strategies.custom import OwnPolicy, OwnReducer, import_target
from midfold.evals.strategies.engine import Engine, keep_nothing
from midfold.evals.strategies.masking import Masking
from midfold.evals.strategies.summary import SummaryStrategy
from midfold.evals.strategies.truncation import Full, Head, Tail

Factory = Callable[..., Strategy]  # Of a transcript, a budget and the model.

BUILT_IN: dict[str, Factory] = {
    "full": Full,
    "head": Head,
    "tail": Tail,
    "masking": Masking,
    "summary": SummaryStrategy,
    "keep-nothing": partial(Engine, policy=keep_nothing),
    "head-tail": partial(Engine, policy="head-tail"),
    "midfold": partial(Engine, policy="midfold"),
}
DEFAULT_STRATEGIES = tuple(name for name in BUILT_IN if name != "summary")


def choose(strategies: Sequence[Any], has_model: bool) -> dict[str, Factory]:
    """From built-in names, `module:name`, functions of messages and a budget, and policies."""
    if isinstance(strategies, str) or not strategies:
        raise MidfoldError('Give a list of one or more strategies, such as ["midfold"].')
    named: dict[str, Any] = {}
    for each in strategies:
        name = each if isinstance(each, str) else getattr(each, "__name__", type(each).__name__)
        if named.setdefault(name, each) != each:
            raise MidfoldError("Two strategies have the same name. Give each function its own.")
    if "summary" in strategies and not has_model:
        raise MidfoldError("The summary strategy needs a model. Add --model local, or another.")
    return {name: _factory(name, strategy) for name, strategy in named.items()}


def _factory(name: str, strategy: Any) -> Factory:
    if isinstance(strategy, str):
        if name in BUILT_IN:
            return BUILT_IN[name]
        if ":" not in name:
            known = ", ".join(BUILT_IN)
            raise MidfoldError(f"There is no strategy {name!r}. Use {known} or module:function.")
        strategy = import_target(name)
    if not callable(strategy):
        raise MidfoldError(f"The strategy {name} is not a function.")
    if len(inspect.signature(strategy).parameters) == 1:
        return partial(OwnPolicy, name=name, policy=strategy)
    return partial(OwnReducer, name=name, reduce=strategy)
