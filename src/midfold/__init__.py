"""Midfold's context engine and long-term memory. All that is not exported here is private."""

import importlib
from typing import TYPE_CHECKING, Any

from midfold.errors import BudgetTooSmall, MidfoldError

if TYPE_CHECKING:
    from midfold.context.core.view import View
    from midfold.context.policies.base import Fold, Middle
    from midfold.context.session import Session
    from midfold.memory import Memory

__all__ = ["BudgetTooSmall", "Fold", "Memory", "Middle", "MidfoldError", "Session", "View"]

# Loaded on first use, so that commands which need none of them start quickly.
_MODULES = {
    "Fold": "context.policies.base",
    "Memory": "memory",
    "Middle": "context.policies.base",
    "Session": "context.session",
    "View": "context.core.view",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'midfold' has no attribute {name!r}")
    return getattr(importlib.import_module(f"midfold.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
