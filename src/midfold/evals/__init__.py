"""Long-session evals: find the turn at which an agent starts to forget. See docs/evals.md."""

# ruff: noqa: E402
from midfold.distribution import require_full

require_full("midfold.evals")

from midfold.evals.evaluation import evaluate
from midfold.evals.report import Report
from midfold.evals.transcript import count_tokens

__all__ = ["Report", "count_tokens", "evaluate"]
