"""Times, as nanoseconds since 1970. A time with no zone is UTC."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Any

from midfold.files.problems import Unreadable, quoted
from midfold.traces.readers.values import number_in

MICROSECOND, MILLISECOND, SECOND = 10**3, 10**6, 10**9

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d*)?(?:[eE][-+]?\d\d?)?")
_ROUNDED = re.compile(r"\d[.,]\d{1,5}E\+1\d")
_SPREADSHEET_DAYS = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?")
_DAYS_BEFORE_1970 = 25_569
_ZONE_AFTER_OFFSET = re.compile(r"(?<=[+-]\d{4}) (?:[A-Z]+|\(.*)$")  # as Go and JavaScript print
_NAME_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)")  # With it, dateutil flips the sign.
_COUNT_WITH_COMMA = re.compile(r"\d{9,},\d+")
_ADVICE = "write times as 2025-12-31 23:59:59.999"
_BEYOND_MICROSECONDS = re.compile(r":\d\d[.,]\d{6}(\d{1,3})")


def nanoseconds(amount: Any, unit: int = 1) -> int | None:
    """An amount of a known unit, given as a number or as its digits."""
    if amount is None or amount == "":
        return None
    if type(amount) is int:
        return amount * unit
    if isinstance(amount, dict):  # protobuf.js writes a 64-bit integer as two halves.
        return int((amount["high"] << 32) + amount["low"] % 2**32) * unit
    return int(_decimal(str(amount)) * unit)


def _decimal(text: str) -> Decimal:
    if _ROUNDED.fullmatch(text):
        raise Unreadable(f"a spreadsheet rounded a time to {text}; keep time columns as text")
    if _NUMBER.fullmatch(text):
        return Decimal(text)
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise Unreadable(f"the comma in {text} is ambiguous; write it with a point or with none")
    if (number := number_in(text)) is None:
        raise Unreadable(f"{quoted(text)} is not a number")
    return Decimal(str(number))


def instant(value: Any) -> int | None:
    """A date and time as text, or a count since 1970 whose size tells its unit."""
    if value is None or value == "":
        return None
    if type(value) is int and value >= 10**17:  # the commonest by far: nanoseconds
        return value
    if isinstance(value, list):  # JavaScript's [seconds, nanoseconds]
        seconds, rest = value
        return int(seconds) * SECOND + int(rest)
    if isinstance(value, str) and _SPREADSHEET_DAYS.fullmatch(value):
        days = Decimal(value.replace(",", ".")) - _DAYS_BEFORE_1970
        return round(days * 86_400_000) * MILLISECOND
    if isinstance(value, str) and _COUNT_WITH_COMMA.fullmatch(value):
        value = value.replace(",", ".")
    if unit := unit_of(value):
        return nanoseconds(value, unit)
    return _from_text(str(value).strip())


def unit_of(count: Any) -> int | None:
    """The unit of a count since 1970, for any date after 1973. None for what is not a count."""
    if type(count) is not int and not _NUMBER.fullmatch(str(count)):
        return None
    units = (SECOND, MILLISECOND, MICROSECOND)
    return next((unit for unit in units if float(count) * unit < 1e20), 1)


def _from_text(text: str) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _from_other_spelling(text)
    elapsed = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    finer = _BEYOND_MICROSECONDS.search(text)
    rest = int(finer[1].ljust(3, "0")) if finer else 0
    return elapsed // timedelta(microseconds=1) * MICROSECOND + rest


def _from_other_spelling(text: str) -> datetime:
    """Read it both ways round, and against two defaults: only a whole, plain date agrees."""
    from dateutil import parser

    spelling = _NAME_BEFORE_OFFSET.sub("", _ZONE_AFTER_OFFSET.sub("", text[:80]))
    is_year_first, has_points = re.match(r"\d{4}", text), re.match(r"\d\d?\.\d\d?\.", text)
    orders = (False,) if is_year_first else (True,) if has_points else (False, True)
    try:
        readings = [
            parser.parse(spelling, default=default, dayfirst=order, tzinfos=_zone)
            for order in orders
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        ]
    except (ValueError, ArithmeticError):
        raise Unreadable(f"{quoted(text)} is not a date and time") from None
    if readings[0] != readings[1]:
        raise Unreadable(f"the time {quoted(text)} lacks its date; {_ADVICE}")
    if readings[0] != readings[-1]:
        raise Unreadable(f"{quoted(text)} is ambiguous: day or month may come first; {_ADVICE}")
    return readings[0]


def _zone(name: str | None, offset: int | None) -> tzinfo:
    if name and offset is None:
        raise Unreadable(f"the time zone {name} is ambiguous; give its offset, such as +01:00")
    return timezone(timedelta(seconds=offset or 0))
