"""What the suite's people say, as one file a language in each of two parts.

The engine is developed against `tuning` alone, so that `held-out` shows how it does on words that
it has not met. In a rule, asterisks mark the words without which its value means nothing.
"""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

from midfold.errors import MidfoldError

LANGUAGES = {"tuning": ("en", "es", "zh", "de"), "held-out": ("en", "fr", "ja", "ru")}


@dataclass(frozen=True)
class Wordings:
    language: str
    choices: Mapping[str, Sequence[str]]  # By a name such as "failure.requests".


def load_wordings(part: str, languages: Sequence[str] = ()) -> list[Wordings]:
    """In these languages, or else in all that the part has."""
    if part not in LANGUAGES:
        raise MidfoldError(f"There are no wordings named {part!r}. Use {' or '.join(LANGUAGES)}.")
    for language in languages:
        if language not in LANGUAGES[part]:
            known = ", ".join(LANGUAGES[part])
            raise MidfoldError(f"The {part} wordings have no {language!r}. They have {known}.")
    return [_load(part, language) for language in languages or LANGUAGES[part]]


def _load(part: str, language: str) -> Wordings:
    text = (files(__package__) / part / f"{language}.toml").read_text(encoding="utf-8")
    choices: dict[str, Sequence[str]] = {}
    for name, value in tomllib.loads(text).items():
        is_table = isinstance(value, dict)
        choices |= {f"{name}.{key}": value[key] for key in value} if is_table else {name: value}
    return Wordings(language, choices)
