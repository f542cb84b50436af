"""Measures every view of a recorded run against what the agent really did next.

Nothing here knows a tool's name or uses the engine's reading of a history, so that the measures
cannot share a policy's blind spots.
"""
