"""Spans: their model, readers, stores and computed analysis. No LLM is involved."""
