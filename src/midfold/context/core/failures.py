"""Which lines and fields of a tool's output speak of an error, and so are worth keeping."""

import re
from functools import lru_cache
from typing import Any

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
_STATUS_KEY = re.compile(r"status|code", re.IGNORECASE)


def reads_as_error(text: str) -> bool:
    return bool(ERROR.search(text) and ERROR.search(_NO_ERROR.sub("", text)))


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
