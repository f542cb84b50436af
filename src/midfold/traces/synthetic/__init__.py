"""Seeded traces of a shop's support assistant, with faults planted where the caller knows."""

from midfold.traces.synthetic.corpus import generate
from midfold.traces.synthetic.demo import demo_records

__all__ = ["demo_records", "generate"]
