"""The names of scopes and conversations, which are keys in every store."""

import re

from midfold.errors import MidfoldError

DEFAULT_SCOPE = "default"
MAX_NAME_LENGTH = 500


def is_name(name: object) -> bool:
    return (
        isinstance(name, str)
        and 0 < len(name) <= MAX_NAME_LENGTH
        and not re.search("[\x00\ud800-\udfff]", name)
    )


def check_name(name: object, what: str) -> None:
    if not is_name(name):
        raise MidfoldError(
            f"A {what}'s name is a string of 1 to {MAX_NAME_LENGTH} characters, not {name!r:.60}."
        )
