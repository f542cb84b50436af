"""The one place where what a log reader found becomes a valid row."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from midfold.files.problems import Record, Unreadable
from midfold.traces.log import LogRecord
from midfold.traces.readers.build import Resource
from midfold.traces.readers.log_patterns import pattern_of
from midfold.traces.readers.times import MILLISECOND
from midfold.traces.readers.values import as_record, first, to_json, to_text
from midfold.traces.span import Span, valid_text

EVENT_NAME = "event.name"
SEVERITIES = ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL")  # OTLP has four numbers for each
_SEVERITY_WORDS = {
    **{severity: severity for severity in SEVERITIES},
    **dict.fromkeys(("VERBOSE", "FINEST", "FINER"), "TRACE"),
    **dict.fromkeys(("DBG", "FINE"), "DEBUG"),
    **dict.fromkeys(("INFORMATION", "NOTICE", "INF"), "INFO"),
    **dict.fromkeys(("WARNING", "WRN"), "WARN"),
    **dict.fromkeys(("ERR", "SEVERE"), "ERROR"),
    **dict.fromkeys(("CRITICAL", "CRIT", "PANIC", "ALERT", "EMERG", "EMERGENCY"), "FATAL"),
}
_WORDS = "|".join(sorted(_SEVERITY_WORDS, key=len, reverse=True))
# In lower case it is a level only where it is marked as one: "error" is a common word.
_LEVEL_IN_TEXT = re.compile(rf'\b({_WORDS})\b|level="?((?i:{_WORDS}))\b|\[((?i:{_WORDS})) *\]')
_LEVEL_WITHIN = 100  # characters from the start
_ID_IN_TEXT = r"(?i){}[_.-]?id\W{{1,4}}([0-9a-f]{{{}}})\b"
_TRACE_ID_IN_TEXT = re.compile(_ID_IN_TEXT.format("trace", 32))
_SPAN_ID_IN_TEXT = re.compile(_ID_IN_TEXT.format("span", 16))
_MESSAGE_KEYS = ("message", "msg", "Message", "log", "event", "@mt", "@m")
_MAX_COUNTED = 200_000


def build_log(
    *,
    time_ns: int | None,
    trace_id: str,
    span_id: str,
    severity: str | None,
    body: Any,
    attributes: Record,
    resource: Resource,
) -> LogRecord:
    """What the record's own fields leave out is sought in its body."""
    text = to_text(body) or ""
    fields = as_record(body) if text.startswith("{") else {}
    trace_id = (trace_id.strip("0") and trace_id) or _id_in(text, _TRACE_ID_IN_TEXT)
    span_id = trace_id and ((span_id.strip("0") and span_id) or _id_in(text, _SPAN_ID_IN_TEXT))
    if not 0 < (time_ns or 0) < 2**63:  # Go writes "unknown" as the year 1.
        time_ns = None
    if not (time_ns or trace_id):
        raise Unreadable("a log record has no trace id, and no time in the years 1970 to 2262")
    message = _message(fields, attributes) if fields or not text else text
    return LogRecord(
        time_ns,
        valid_text(trace_id) or None,
        valid_text(span_id) or None,
        resource.service,
        severity or severity_named(first(fields, ("level", "severity"))) or _severity_in(message),
        text,
        pattern_of(message),
        to_json(attributes) if attributes else "{}",
        resource.json,
    )


def severity_named(name: Any) -> str | None:
    """From a word, as in Warning, INFO2 or SEVERITY_NUMBER_ERROR."""
    if not isinstance(name, str):
        return None
    word = name.strip().upper().rstrip("234").removeprefix("SEVERITY_NUMBER_")
    return _SEVERITY_WORDS.get(word)


def severity_numbered(number: Any) -> str | None:
    """From OpenTelemetry's number, which JSON may spell as a name."""
    if number and str(number).isdecimal() and 1 <= int(number) <= 4 * len(SEVERITIES):
        return SEVERITIES[(int(number) - 1) // 4]
    return severity_named(number)


def numbered(items: Iterable[Span | LogRecord]) -> Iterator[Span | LogRecord]:
    """Tells apart the equal lines of one file or request, which a store would take for one.

    Under a clock finer than milliseconds, equal lines are one line that was written twice.
    """
    seen: Counter[int] = Counter()
    for item in items:
        if isinstance(item, LogRecord) and (item.time_ns or 0) % MILLISECOND == 0:
            if len(seen) > _MAX_COUNTED:  # Equal lines have one time, so they lie close together.
                seen = Counter(dict(list(seen.items())[_MAX_COUNTED // 2 :]))
            seen[key := hash(item)] += 1
            if seen[key] > 1:
                attributes = as_record(item.attributes) | {"midfold.occurrence": seen[key]}
                yield item._replace(attributes=to_json(attributes))
                continue
        yield item


def _message(fields: Record, attributes: Record) -> str:
    """What says which statement wrote a record whose body is an object, or empty."""
    name = attributes.get(EVENT_NAME)
    message = first(fields, _MESSAGE_KEYS)
    if isinstance(message, str):
        return valid_text(message)
    return to_text(name or attributes.get("exception.type") or " ".join(sorted(fields))) or ""


def _severity_in(text: str) -> str | None:
    found = _LEVEL_IN_TEXT.search(text, 0, _LEVEL_WITHIN)
    return _SEVERITY_WORDS.get(found[found.lastindex or 0].upper()) if found else None


def _id_in(text: str, spelling: re.Pattern[str]) -> str:
    found = spelling.search(text, 0, 1000)
    return found[1].lower() if found and found[1].strip("0") else ""
