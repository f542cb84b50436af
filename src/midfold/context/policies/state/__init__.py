"""The working state that a fold leaves, computed from the log."""
