"""Spans in ClickHouse: in tables of our own, or read from the OpenTelemetry Collector's."""
