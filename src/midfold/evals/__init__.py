"""Long-session evals: find the turn at which an agent starts to forget. See docs/evals.md."""

from midfold.evals.evaluation import evaluate
from midfold.evals.report import Report
from midfold.evals.transcript import count_tokens

__all__ = ["Report", "count_tokens", "evaluate"]
