"""Immutable Parquet segments, listed in a SQLite manifest and queried by in-memory DuckDB."""
