"""What can be computed about traces, with no model."""

from midfold.traces.analysis.finding import KINDS, Finding
from midfold.traces.analysis.survey import Survey, scan

__all__ = ["KINDS", "Finding", "Survey", "scan"]
