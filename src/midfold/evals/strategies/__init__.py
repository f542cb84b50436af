"""The ways to fit a history to a budget, by name."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from midfold.errors import MidfoldError
from midfold.evals.strategies.base import Strategy
from midfold.evals.strategies.custom import Custom, import_target, run_policy
from midfold.evals.strategies.engine import Engine
from midfold.evals.strategies.summary import Summary
from midfold.evals.strategies.truncation import Full, Head, Tail
from midfold.evals.transcript import Transcript

if TYPE_CHECKING:
    from midfold.evals.model import CachedModel

BUILT_IN: dict[str, Callable[..., Strategy]] = {
    "full": Full,
    "head": Head,
    "tail": Tail,
    "summary": Summary,
    "head-tail": partial(Engine, policy="head-tail"),
    "midfold": partial(Engine, policy="midfold"),
}
DEFAULT_STRATEGIES = ("full", "head", "tail", "head-tail", "midfold")


@dataclass(frozen=True)
class Choice:
    """A strategy that has been found, and can be started on any conversation."""

    name: str
    make: Callable[..., Strategy]

    @property
    def needs_model(self) -> bool:
        return self.make is Summary

    def start(self, transcript: Transcript, budget: int, model: "CachedModel | None") -> Strategy:
        extra = {"model": model} if self.needs_model else {}
        return self.make(transcript, budget, **extra)


def choose(strategies: Sequence[Any], has_model: bool) -> list[Choice]:
    if isinstance(strategies, str) or not strategies:
        raise MidfoldError('Give a list of one or more strategies, such as ["midfold"].')
    choices = [_find(each) for at, each in enumerate(strategies) if each not in strategies[:at]]
    if len({choice.name for choice in choices}) < len(choices):
        raise MidfoldError("Two strategies have the same name. Give each function its own.")
    if not has_model and any(choice.needs_model for choice in choices):
        raise MidfoldError("The summary strategy needs a model. Add --model local, or another.")
    return choices


def _find(strategy: Any) -> Choice:
    """From a built-in name, `module:name`, a function of messages and a budget, or a policy."""
    if not isinstance(strategy, str):
        return _own(getattr(strategy, "__name__", type(strategy).__name__), strategy)
    if strategy in BUILT_IN:
        return Choice(strategy, BUILT_IN[strategy])
    if ":" not in strategy:
        raise MidfoldError(
            f"There is no strategy {strategy!r}. Use {', '.join(BUILT_IN)} or module:function."
        )
    return _own(strategy, import_target(strategy))


def _own(name: str, target: Any) -> Choice:
    if not callable(target):
        raise MidfoldError(f"The strategy {name} is not a function.")
    if len(inspect.signature(target).parameters) == 1:
        return Choice(name, partial(Engine, policy=partial(run_policy, name, target)))
    return Choice(name, partial(Custom, name=name, reduce=target))
