"""What to pull."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

WEEK_NS = 7 * 86_400 * 10**9


@dataclass(frozen=True)
class PullOptions:
    since_ns: int | None = None
    until_ns: int | None = None
    only: str | None = None  # a Phoenix project, or a Jaeger or Tempo service
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def bounds(self) -> tuple[int, int]:
        """For the servers that cannot search without both ends."""
        until_ns = time.time_ns() if self.until_ns is None else self.until_ns
        return max(0, until_ns - WEEK_NS) if self.since_ns is None else self.since_ns, until_ns


EVERYTHING = PullOptions()


def rfc3339(ns: int | None) -> str | None:
    if ns is None:
        return None
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=ns // 1000)
    return moment.isoformat().replace("+00:00", "Z")
