"""Strips what varies between occurrences from names and messages, so that they can be grouped."""

import re
from functools import lru_cache
from typing import NamedTuple

from midfold.text.failures import gist
from midfold.traces.wording import quote, word

MAX_PATTERN_LENGTH = 300

_UUID = r"[0-9a-f]{8}(?:-[0-9a-z]{4}){3}-[0-9a-z]{12}"
_IN_NAMES = re.compile(
    rf"(?<![a-z0-9$])(?:{_UUID}|\d+|(?=[a-z]*\d)[0-9a-f]{{6,}}|(?=(?:[a-z]*\d){{4}})[a-z0-9]+)"
    r"(?![a-z0-9])|(?<==)[^&\s]+|'[^']*'",
    re.IGNORECASE,
)
_HTTP_STATUS = (
    r"(?:^|(?i:http|status|code|error|returned|answered)\W{1,3})[45]\d\d\b(?![.\d]| ?m?s\b)"
    r"|\b[45]\d\d(?= [A-Z][a-z])"
)
_IN_MESSAGES = re.compile(
    rf"(?P<kept>{_HTTP_STATUS})|{_UUID}|[\w.+-]+@[\w.-]+|\b[a-f]{{8,}}\b|(?<![:/])/(?!/)\S*"
    r"""|(?<!\w)(?:'[^'\s]*'|"[^"\s]*")(?!:)|[^\W_]*\d[^\W_]*(?:[.,:-][^\W_]*\d[^\W_]*)*"""
)
_GENERIC = re.compile(r"(http[ ./]?)?(get|post|put|patch|delete|request)?|(in|e)gress", re.I)


class Operation(NamedTuple):
    """What spans of one sort share: `GET /users/17` and `GET /users/18` are one operation."""

    service: str
    name: str

    def __str__(self) -> str:
        return quote(self.name) + (f" in {word(self.service, 60)}" if self.service else "")


@lru_cache(maxsize=65_536)
def operation_of(service: str | None, name: str) -> Operation:
    return Operation(service or "", name_pattern(name))


@lru_cache(maxsize=65_536)
def is_generic(name: str) -> bool:
    """A name such as `POST`, which covers calls to any address."""
    return bool(_GENERIC.fullmatch(name))


def name_pattern(name: str) -> str:
    """Also suits URLs and SQL statements."""
    return _IN_NAMES.sub("#", name[:MAX_PATTERN_LENGTH])


@lru_cache(maxsize=4096)
def message_pattern(message: str | None) -> str:
    """HTTP statuses stay, since 404 and 503 are different faults."""
    text = gist(message)[: MAX_PATTERN_LENGTH * 5]
    return _IN_MESSAGES.sub(lambda found: found["kept"] or "#", text)[:MAX_PATTERN_LENGTH]
