"""Does a figure in an answer follow from the evidence, rounded or in another unit?"""

import re
from collections.abc import Iterator

from midfold.traces.wording import moment

_SECONDS = {
    **dict.fromkeys(["ns", "nanosecond", "nanoseconds"], 1e-9),
    **dict.fromkeys(["us", "µs", "μs", "microsecond", "microseconds"], 1e-6),
    **dict.fromkeys(["ms", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], 60.0),
    **dict.fromkeys(["h", "hour", "hours"], 3600.0),
}
_MULTIPLES = {"k": 1e3, "K": 1e3, "thousand": 1e3, "M": 1e6, "million": 1e6, "billion": 1e9}
_UNIT = rf"(?: ?(?P<unit>(?:{'|'.join([*_SECONDS, *_MULTIPLES, 'x'])})\b|%))?"
_NUMBER = r"(?P<number>\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|\d+(?:\.\d+)?)"

# In an answer, a figure stands alone: "gpt-4", "v1.2.3", "#2" and "2nd" hold none.
_CLAIM = re.compile(rf"(?<![\w#.,])(?<![A-Za-z]-)(?<!HTTP/){_NUMBER}{_UNIT}(?!\w|[.,]\d)")
_MENTION = re.compile(_NUMBER + _UNIT)
# List numbers, and code that is suggested.
_NOT_FACTS = re.compile(r"(?ms)^[ \t#*]*\d{1,3}[.)](?=[ *])|^```(?:sql|sh|bash|python|yaml).*?^```")
_TIMESTAMP = re.compile(r"\b1\d{18}\b")  # in nanoseconds
_MINUTES_BEFORE = re.compile(r"(\d+) ?min\w*,? (?:and )?$")
_SECONDS_AFTER = re.compile(r",? (?:and )?[\d.]+ ?s(?:ec\w*)?\b")
_HEX = re.compile(r"\b(?=\d*[a-f])[0-9a-f]{8,}\b")
_HEDGE = re.compile(r"(?i)(?:~|≈|\b(?:about|around|roughly|approximately|nearly|almost|over)) ?$")
_HEDGE_TOLERANCE = 0.1


def claimed_figures(answer: str) -> Iterator[re.Match[str]]:
    return _CLAIM.finditer(_NOT_FACTS.sub(lambda found: " " * len(found[0]), answer))


class Figures:
    """The numbers that the evidence holds."""

    def __init__(self, evidence: str) -> None:
        self._plain: set[float] = set()
        self._seconds: set[float] = set()
        self._timed: set[float] = set()  # durations as written, for an answer that drops the unit
        evidence = _TIMESTAMP.sub(_with_date, evidence)
        for number, unit in set(_MENTION.findall(_HEX.sub(" ", _NOT_FACTS.sub(" ", evidence)))):
            if unit in _SECONDS:
                self._seconds.add(_value(number) * _SECONDS[unit])
                self._timed.add(_value(number))
            else:
                self._plain.add(_value(number) * _MULTIPLES.get(unit, 1))

    def support(self, claim: re.Match[str]) -> bool:
        number, unit = claim["number"], claim["unit"]
        value = _value(number)
        slack = 0.501 * 10 ** -len(number.partition(".")[2])
        before = claim.string[max(0, claim.start() - 24) : claim.start()]
        if _SECONDS.get(unit) == 60 and _SECONDS_AFTER.match(claim.string, claim.end()):
            return True  # "1 min 35 s" is checked as a whole, at its seconds.
        if _SECONDS.get(unit) == 1 and (minutes := _MINUTES_BEFORE.search(before)):
            value += 60 * int(minutes[1])
        if _HEDGE.search(before):
            slack = max(slack, value * _HEDGE_TOLERANCE)

        def among(known: set[float], scale: float = 1) -> bool:
            return any(abs(each * scale - value) <= slack for each in known)

        if unit in _SECONDS:
            # SQL and attributes give durations as bare numbers, in this unit or in a finer one.
            finer = [each / _SECONDS[unit] for each in (1e-9, 1e-6, 1e-3) if each < _SECONDS[unit]]
            large = {each for each in self._plain if each >= 1_000}  # Less is too often a count.
            return (
                among(self._seconds, 1 / _SECONDS[unit])
                or among(self._plain)
                or any(among(large, scale) for scale in finer)
            )
        if unit in _MULTIPLES:
            return among(self._plain, 1 / _MULTIPLES[unit])
        if unit == "%":
            return among(self._plain) or among({each for each in self._plain if each <= 1}, 100)
        return among(self._plain) or value in self._timed


def _with_date(timestamp: re.Match[str]) -> str:
    date = moment(int(timestamp[0]))
    return f"{timestamp[0]} {date} {date.partition('.')[0]}"


def _value(number: str) -> float:
    return float(number.replace(",", ""))
