"""Seeded traces of a shop's support assistant, with faults planted where the caller knows."""

from midfold.traces.synthetic.corpus import FAULTS, Corpus, Planted, generate
from midfold.traces.synthetic.nightly import big_trace
from midfold.traces.synthetic.otlp import to_otlp, write_otlp
from midfold.traces.synthetic.recorder import Trace

__all__ = [
    "FAULTS",
    "Corpus",
    "Planted",
    "Trace",
    "big_trace",
    "generate",
    "to_otlp",
    "write_otlp",
]
