"""Long-term memory: past conversations, notes and findings, searchable from the next thread."""

from midfold.memory.entry import Entry, Hit
from midfold.memory.memory import Memory

__all__ = ["Entry", "Hit", "Memory"]
