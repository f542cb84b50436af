"""Seeded traces of a shop's support assistant, with faults planted where the caller knows."""

from midfold.traces.synthetic.corpus import generate

__all__ = ["generate"]
