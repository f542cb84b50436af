"""Turns exported traces into spans: one module a format, each recognised by its content."""
