"""Finds what was folded: for the recall tool, and unasked beside a new request."""
