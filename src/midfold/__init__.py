"""Midfold's context engine and long-term memory. All that is not exported here is private."""

from midfold.context.policies.base import Fold, Middle
from midfold.context.session import Session
from midfold.context.view import View
from midfold.errors import BudgetTooSmall, MidfoldError
from midfold.memory import Memory

__all__ = ["BudgetTooSmall", "Fold", "Memory", "Middle", "MidfoldError", "Session", "View"]
