"""Tells a tool's result that reports a failure from one that merely mentions errors.

What counts is the form: a result that *is* an error opens with it and is short, or is an object
whose own fields say so. A file, a log or a search result has its errors somewhere inside.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from midfold.text.lines import one_line

MAX_MESSAGE_CHARACTERS = 400
MAX_ERROR_LINES = 8
MAX_REFUSAL_LINES = 2
MAX_OBJECT_CHARACTERS = 20_000
MAX_SUMMARY_CHARACTERS = 120  # of a test runner's last line
MAX_WRAPPERS = 3

_LABEL = r"(?:[\w.]*(?:Error|Exception)|ERROR|FATAL)"
_OPENING = re.compile(
    rf"""\W{{0,3}}(?:
      (?:(?!No\ )[A-Z][\w-]*\ ){{0,2}}{_LABEL}(?:\ ?[(\[]?(?:code:?\ )?-?\d+[)\]]?)?(?::|\]|\ -|\()
    | (?:error|fatal|panic|Failed|Failure|(?:Tool|API|HTTP|SQL|Validation|Internal)\ error):
    | Error\ (?!handling)(?:[a-z]+ing|while|in|from|on|during|occurred)\b[^\n]*:
    | An?\ (?:\w+\ )?(?:error|exception)\ (?:has\ )?occurred
    | \d+\ validation\ errors?\b
    | (?:Tool|Command|Request|Query|Execution)(?:\ \S+){{0,2}}\ (?:failed|timed\ out)
      (?=[:.]|$|\ with|\ after)
    | (?:Failed|Unable)\ to\ [a-z] | Could\ not\ [a-z] | (?:Permission|Access)\ denied
    )(?!\s*(?i:none|null|false|[-\d.%]+)\W*$)""",
    re.VERBOSE,
)
# These are common in prose too, so they count only in a result of one short message.
_REFUSAL = re.compile(
    r"""(?:[\w./-]+:\ ){0,2}(?:
      (?:cannot|could\ not|unable\ to|no\ such|invalid)\s
    | (?:[\w./'"`-]+\ ){1,6}(?:not\ found|does\ not\ exist)\b
    | (?:\w+\ ){1,3}(?:failed|timed\ out|refused|denied)(?:[:.]|$)
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_TAGGED = re.compile(r"<(\w*error)>(.*)</\1>", re.DOTALL)
_TRACEBACK = "Traceback (most recent call last)"
_EXIT = re.compile(
    r"(?im)^[(\[]?(?:exit|(?:\w+ )?exited with)[ _](?:code|status)[:=]? ?(-?\d+)[.)\]]?$"
)
_FAILED_TESTS = re.compile(r"\b[1-9]\d* (?:failures?|failed)\b")
_EXIT_LINES = 4  # A harness puts the exit code in a short header, or on the last line.
# The line of a command's output that says most, by the first of these that any line matches.
_TELLING = (
    re.compile(rf"(?im)^.{{0,200}}{_FAILED_TESTS.pattern}.*"),
    re.compile(
        rf"(?m)^.{{0,200}}(?:\b{_LABEL}[:\])]|\b(?:error|fatal|panic)(?: ?\[?\w*\d\]?)?:).*"
    ),
    re.compile(r"(?im)^.{0,200}\b(?:errors?|failed|not found|denied|cannot|no such)\b.*"),
)
_MESSAGE_KEYS = ("error", "message", "error_message", "errorMessage", "detail", "reason", "stderr")
_WRAPPER_KEYS = ("result", "output", "response", "content", "text")


def failure_in(result: str) -> str | None:
    """What went wrong, if the result says that the call itself failed."""
    return _failure(result, MAX_WRAPPERS)


def telling_line(output: str) -> str:
    """Of the output of a call that is known to have failed, the part that says why."""
    text = (tagged[2] if (tagged := _TAGGED.fullmatch(output.strip())) else output).strip()
    body = _EXIT.sub("", text).strip() or text
    if _TRACEBACK in body:
        body = gist(body[body.index(_TRACEBACK) :])
    elif body.count("\n") > 1:
        line = next(filter(None, (pattern.search(body) for pattern in _TELLING)), None)
        body = line[0] if line else text
    return one_line(body, MAX_MESSAGE_CHARACTERS)


def gist(message: str | None) -> str:
    """The line of an error message that says what happened."""
    before, traceback, after = (message or "").partition(_TRACEBACK)
    if traceback and not before.strip():
        return after.strip().rpartition("\n")[2]
    return " ".join(before.partition("\n\tat ")[0].partition("\n    at ")[0].split())


def _failure(value: Any, wrappers: int) -> str | None:
    if isinstance(value, str) and len(value) <= MAX_OBJECT_CHARACTERS:
        with suppress(ValueError, RecursionError):
            value = json.loads(value) if value.lstrip().startswith(("{", "[")) else value
    if isinstance(value, str):
        return telling_line(value) if _is_error_text(value.strip()) else None
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        value = value[0].get("text")  # A list of anything but one block of text is data.
        return _failure(value, wrappers - 1) if wrappers else None
    if not isinstance(value, dict) or not wrappers:
        return None
    if _is_error_object(value):
        why = _first(value, (*_MESSAGE_KEYS, *_WRAPPER_KEYS), value)
        why = _first(why, _MESSAGE_KEYS, why) if isinstance(why, dict) else why
        why = _first(value, _MESSAGE_KEYS[1:], value) if why is True else why
        return telling_line(why if isinstance(why, str) else json.dumps(why, ensure_ascii=False))
    inner = _first(value, _WRAPPER_KEYS) if value.keys() <= {*_WRAPPER_KEYS, "id", "name"} else None
    return _failure(inner, wrappers - 1)


def _is_error_text(text: str) -> bool:
    lines, last = text.split("\n", MAX_ERROR_LINES), text.rpartition("\n")[2]
    if code := _EXIT.search("\n".join([*lines[:_EXIT_LINES], last])):
        return code[1] != "0"
    if text.startswith(_TRACEBACK) or _TAGGED.fullmatch(text):
        return True
    is_message = len(lines) <= MAX_REFUSAL_LINES and len(text) <= MAX_MESSAGE_CHARACTERS
    is_summary = len(last) <= MAX_SUMMARY_CHARACTERS and not last.endswith((".", "}", "]"))
    if (is_message and _REFUSAL.match(text)) or (is_summary and _FAILED_TESTS.search(last)):
        return True
    is_short = len(lines) <= MAX_ERROR_LINES or _TRACEBACK in "".join(lines[:3])
    return is_short and bool(_OPENING.match(lines[0][:MAX_MESSAGE_CHARACTERS]))


def _is_error_object(fields: dict[str, Any]) -> bool:
    """A record that was looked up, such as a failed payment, has an id and more to say."""
    exit_code = _first(fields, ("exit_code", "exitCode", "returncode"))
    if fields.get("success") is False or fields.get("ok") is False or type(exit_code) is int:
        return bool(exit_code != 0)
    is_record = any(
        key == "id" or key.endswith(("_id", "Id")) for key in fields if key != "request_id"
    )
    if is_record or len(fields) > 5:
        return False
    error = _first(fields, ("error", "errors", "exception", "is_error", "isError"))
    says_so = (
        bool(error) and not isinstance(error, float) and (error is True or type(error) is not int)
    )
    return says_so or str(fields.get("status")).lower() == "error"


def _first(fields: dict[str, Any], keys: Iterable[str], default: Any = None) -> Any:
    return next((fields[key] for key in keys if fields.get(key) not in (None, "")), default)
