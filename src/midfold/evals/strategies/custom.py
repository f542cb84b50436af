"""The user's own strategy."""

import importlib
import pickle
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from midfold.context.policies.base import Fold, Middle, Policy
from midfold.errors import MidfoldError
from midfold.evals.probes import Json
from midfold.evals.strategies.base import Strategy
from midfold.evals.transcript import Transcript
from midfold.traces.readers.problems import MALFORMED

Reducer = Callable[[list[Json], int], list[Json]]


class Custom(Strategy):
    def __init__(self, transcript: Transcript, budget: int, name: str, reduce: Reducer) -> None:
        super().__init__(transcript, budget)
        self.name = name
        self.reduce = reduce

    def fit(self, messages: list[Json]) -> list[Json]:
        # It may change what it is given. This copy is ten times as quick as deepcopy.
        copied = pickle.loads(pickle.dumps(messages))
        try:
            view = self.reduce(copied, self.room)
        except MidfoldError:
            raise
        except Exception as error:
            raise MidfoldError(f"The strategy {self.name} raised {_described(error)}") from error
        try:
            if not isinstance(view, list):
                raise TypeError(f"it returned {type(view).__name__}")
            self.transcript.text(view)
        except MALFORMED as error:
            raise MidfoldError(
                f"The strategy {self.name} must return a list of messages in the "
                f"{self.transcript.format.name} format: {error}."
            ) from error
        return view


def run_policy(name: str, policy: Policy, middle: Middle) -> Fold:
    hint = "A function of one argument is a policy. Any other is called with (messages, budget)."
    try:
        fold = policy(middle)
    except Exception as error:
        raise MidfoldError(f"The strategy {name} raised {_described(error)} {hint}") from error
    if not isinstance(fold, Fold):
        raise MidfoldError(f"The strategy {name} must return a Fold. {hint}")
    return fold


def import_target(spec: str) -> Any:
    """What `module:name` names. As for `python -m`, the module may be in the current folder."""
    module, _, name = spec.partition(":")
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, folder)
    try:
        return getattr(importlib.import_module(module.removesuffix(".py")), name)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise MidfoldError(f"Cannot load the strategy {spec}. {cause}") from error


def _described(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)[1:]
    if not frames:
        return f"{error!r}. It is called as function(messages, budget)."
    return f"{error!r} at {frames[-1].filename}, line {frames[-1].lineno}."
