"""Subagents do the heavy reading in windows of their own, and hand back a short report."""
