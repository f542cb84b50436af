"""Times, as nanoseconds since 1970. A time with no zone is UTC."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from midfold.traces.readers.problems import Unreadable, quoted

MICROSECOND, MILLISECOND, SECOND = 10**3, 10**6, 10**9

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d*)?(?:[eE]\+?\d\d?)?")
_BEYOND_MICROSECONDS = re.compile(r":\d\d[.,]\d{6}(\d{1,3})")


def nanoseconds(amount: Any, unit: int = 1) -> int | None:
    """An amount of a known unit, given as a number or as its digits."""
    if amount is None or amount == "":
        return None
    if type(amount) is int:
        return amount * unit
    if isinstance(amount, dict):  # protobuf.js writes a 64-bit integer as two halves.
        return int((amount["high"] << 32) + amount["low"] % 2**32) * unit
    if not _NUMBER.fullmatch(str(amount)):
        raise Unreadable(f"{quoted(amount)} is not a number")
    return int(Decimal(str(amount)) * unit)


def instant(value: Any) -> int | None:
    """A date and time as text, or a count since 1970 whose size tells its unit."""
    if value is None or value == "":
        return None
    if isinstance(value, list):  # JavaScript's [seconds, nanoseconds]
        seconds, rest = value
        return int(seconds) * SECOND + int(rest)
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        return _from_text(value.strip())
    return nanoseconds(value, _unit_of(float(value)))


def _unit_of(count: float) -> int:
    """Right for every date from 1973 to 2262."""
    for unit in (SECOND, MILLISECOND, MICROSECOND):
        if count * unit < 1e20:
            return unit
    return 1


def _from_text(text: str) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise Unreadable(f"{quoted(text)} is not a date and time") from None
    elapsed = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    finer = _BEYOND_MICROSECONDS.search(text)
    rest = int(finer[1].ljust(3, "0")) if finer else 0
    return elapsed // timedelta(microseconds=1) * MICROSECOND + rest
