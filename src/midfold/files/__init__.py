"""Reads what users save: unpacks it, turns its bytes into text, and streams its JSON records."""
