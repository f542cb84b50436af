"""What reads as an error in a tool's output."""

import re
from functools import lru_cache
from typing import Any

from midfold.context.core.parsing import parse_json

ERROR = re.compile(
    r"(?<![a-z])(?:err(?:or)?|fail(?:ed|ure)?|fatal|panic|exception|traceback|critical|denied"
    r"|refused|timed? ?out|unavailable|exceeded|exhausted)(?![a-z])"
    r"|(?-i:[a-z](?:Error|Exception)\b)",
    re.IGNORECASE,
)
_NO_ERROR = re.compile(
    r"""\w*(?:error|fail|exception)\w*\W{1,6}(?:false|null|none|0|""|'')(?!\w)|\b(?:0|no) \w+""",
    re.IGNORECASE,
)
_OUTCOME_KEY = re.compile(r"^(?:is_?)?(?:err|ok$|success|exception)", re.IGNORECASE)
_OPENS_WITH_ERROR = re.compile(
    r"\W*\w*?(?:error|exception|fatal|traceback|failed)\b[:> ]", re.IGNORECASE
)
_REFUSAL = re.compile(
    r"could not|cannot|unable to|no such|invalid|.{0,60}\b(?:not found|does not exist)",
    re.IGNORECASE,
)
_EXIT = re.compile(
    r"\bexit(?:ed with)?[ _](?:code|status)\W{1,3}[1-9]|\b[1-9]\d* fail(?:ed|ures?)\b",
    re.IGNORECASE,
)
_STATUS_KEY = re.compile(r"status|code", re.IGNORECASE)


def reads_as_error(text: str) -> bool:
    return bool(ERROR.search(text) and ERROR.search(_NO_ERROR.sub("", text)))


def reports_failure(output: str) -> bool:
    """Whether a tool's output is a failure, rather than a text that speaks of errors."""
    output = output.strip()
    if isinstance(value := parse_json(output) if len(output) < 2_000 else None, dict):
        return any(is_error(key, v) for key, v in value.items() if _OUTCOME_KEY.search(key))
    first, last = output[:300].partition("\n")[0], output[-300:].rpartition("\n")[2]
    is_message = len(output) < 600 and output.count("\n") < 2 and not output.startswith(("{", "["))
    if is_message and (reads_as_error(first[:80]) or _REFUSAL.match(first)):
        return True
    return bool(_OPENS_WITH_ERROR.match(first) or _EXIT.search(first) or _EXIT.search(last))


def is_error(key: str, value: Any) -> bool:
    if isinstance(value, bool):
        return _names_error(key) if value else key.endswith(("ok", "success"))
    if isinstance(value, int) and _STATUS_KEY.search(key):
        return 400 <= value < 600 or (value == 2 and key.endswith("status.code"))
    if isinstance(value, str) and value:
        if _names_error(key):
            return value.lower() not in ("false", "none", "null", "0", "no", "-")
        return len(value) < 300 and reads_as_error(value)
    return False


@lru_cache(maxsize=1024)
def _names_error(key: str) -> bool:
    return bool(ERROR.search(key))
