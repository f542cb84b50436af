"""Agents' runs: their steps, what goes wrong across them, and what fills their windows."""

from midfold.traces.analysis.runs.collection import Runs
from midfold.traces.analysis.runs.loading import load_run, recorded_messages
from midfold.traces.analysis.runs.run import Run, RunStep

__all__ = ["Run", "RunStep", "Runs", "load_run", "recorded_messages"]
