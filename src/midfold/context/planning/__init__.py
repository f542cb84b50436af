"""Decides when to fold, and makes the fold."""
