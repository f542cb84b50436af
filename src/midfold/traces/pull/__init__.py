"""Pulls spans from a Phoenix, Jaeger, Tempo or Langfuse server: one module a product."""
