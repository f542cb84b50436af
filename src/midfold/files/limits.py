"""Bounds what input may expand to. Parsed, each tiny value takes a hundred times its text."""

from dataclasses import dataclass

from midfold.errors import MidfoldError

MAX_RECORD_BYTES = 256 * 2**20
MAX_RECORD_VALUES = 10_000_000
SMALL_BODY = 100 * 2**10  # A smaller body may expand as far as one of this size.
_SHORT_ESCAPES = b'"\\\t\n\r'
_LONG_ESCAPES = bytes(byte for byte in range(32) if byte not in _SHORT_ESCAPES)


class TooLarge(MidfoldError):
    """A request that passed its allowance. Nothing more of it is read."""


def count_values(text: str) -> int:
    """At least as many as this JSON holds, those of the JSON within its strings included."""
    return sum(map(text.count, "[{,"))


def stored_size(data: bytes) -> int:
    """Spans are stored as JSON, in which a quote takes two bytes and a control character six."""
    return len(data) + count_bytes(data, _SHORT_ESCAPES) + 5 * count_bytes(data, _LONG_ESCAPES)


def count_bytes(data: bytes, wanted: bytes) -> int:
    return len(data) - len(data.translate(None, wanted))


class Allowance:
    """What one request body may expand to. `python -m benchmarks.server_memory` tuned it."""

    def __init__(self, body_bytes: int) -> None:
        self.unpacked_bytes = Quota("unpacked bytes", 128, body_bytes)
        self.values = Quota("values", 10, body_bytes)
        self.span_bytes = Quota("bytes of spans", 400, body_bytes)

    def charge(self, block: bytes) -> None:
        """For a block of an unpacked file. Keys count as values, since flattening copies them."""
        self.unpacked_bytes.spend(stored_size(block))
        self.values.spend(count_bytes(block, b"[{,:"))


@dataclass
class Quota:
    unit: str
    per_byte: int
    body_bytes: int
    used: int = 0

    @property
    def limit(self) -> int:
        return self.per_byte * max(self.body_bytes, SMALL_BODY)

    def spend(self, amount: int) -> None:
        self.used += amount
        if self.used > self.limit:
            raise TooLarge(f"{self.body_bytes:,} bytes expand to over {self.limit:,} {self.unit}")
