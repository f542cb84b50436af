"""The user's own strategy: a function of messages and a budget, or a policy for `Session`."""

import importlib
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from midfold.context.policies.base import Policy
from midfold.errors import MidfoldError
from midfold.evals.probes import Json
from midfold.evals.strategies.base import Strategy
from midfold.evals.strategies.engine import Engine
from midfold.evals.transcript import fault_in

Reducer = Callable[[list[Json], int], list[Json]]


class OwnReducer(Strategy):
    def __init__(self, *settings: Any, name: str, reduce: Reducer) -> None:
        super().__init__(*settings)
        self.name, self.reduce = name, reduce

    def fit(self, messages: list[Json]) -> list[Json]:
        # It may change what it is given. This copy is ten times as quick as deepcopy.
        copied = pickle.loads(pickle.dumps(messages))
        with _blaming(self.name, "It is called as function(messages, budget)."):
            view = self.reduce(copied, self.room)
        if fault := fault_in(view, self.transcript.format):
            raise MidfoldError(f"The strategy {self.name} must return a list of messages: {fault}.")
        return view


class OwnPolicy(Engine):
    def __init__(self, *settings: Any, name: str, policy: Policy) -> None:
        super().__init__(*settings, policy=policy)
        self.name = name

    def fit(self, messages: list[Json]) -> list[Json]:
        with _blaming(self.name, "A function of one argument is a policy for Session."):
            return super().fit(messages)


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


@contextmanager
def _blaming(name: str, hint: str) -> Iterator[None]:
    try:
        yield
    except MidfoldError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{frame.filename}, line {frame.lineno}"
        raise MidfoldError(f"The strategy {name} raised {error!r} at {place}. {hint}") from error
