"""Traces as plain text for a model. Each text fits `max_tokens` and says what it left out.

A small model confuses facts that stand apart, so a span's name, id, service, duration and error
share one line. Whatever came from a span is quoted, and never starts a line of its own.
"""

from midfold.traces.describe.detail import span
from midfold.traces.describe.facts import overview
from midfold.traces.describe.reports import comparison, costs, critical_path, findings, span_list
from midfold.traces.describe.runs import window
from midfold.traces.describe.steps import transcript
from midfold.traces.describe.suspects import changes, services
from midfold.traces.describe.trees import skeleton

__all__ = [
    "changes",
    "comparison",
    "costs",
    "critical_path",
    "findings",
    "overview",
    "services",
    "skeleton",
    "span",
    "span_list",
    "transcript",
    "window",
]
