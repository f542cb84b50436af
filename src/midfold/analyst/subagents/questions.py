"""What a model is asked of each item, and the type of its answer."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from midfold.errors import MidfoldError

YES, NO = "yes", "no"
MAX_CHOICES, MAX_VARIATIONS = 100, 20
MAX_FIELD_CHARACTERS = 500


@dataclass(frozen=True)
class Question:
    """With none of `choices`, `scale` and `variations`, the answer is a short extracted text."""

    text: str
    choices: tuple[str, ...] = ()
    scale: int = 0  # for a score from 1 to this
    variations: int = 0

    def __post_init__(self) -> None:
        if not self.text.strip():
            raise MidfoldError("The instruction is empty.")
        if sum(map(bool, (self.choices, self.scale, self.variations))) > 1:
            raise MidfoldError("Give only one of choices, score and variations.")
        if self.choices and not 2 <= len(set(self.choices)) <= MAX_CHOICES:
            raise MidfoldError(f"Give 2 to {MAX_CHOICES} choices, with commas between them.")
        if self.scale == 1 or self.scale < 0:
            raise MidfoldError("A score runs from 1 to the number given, which is at least 2.")
        if not 0 <= self.variations <= MAX_VARIATIONS:
            raise MidfoldError(f"Ask for at most {MAX_VARIATIONS} variations.")

    def __str__(self) -> str:
        if self.choices:
            form = f"Answer with one of: {', '.join(self.choices)}."
        elif self.scale:
            form = f"Answer with a score from 1 to {self.scale}."
        elif self.variations:
            form = f"Answer with {self.variations} new and different variations of it."
        else:
            form = 'Answer with the value alone, or with "" if there is none.'
        return f"{self.text.strip()}\n{form}"

    @property
    def is_yes_or_no(self) -> bool:
        return set(self.choices) == {YES, NO}

    @property
    def answer_type(self) -> Any:
        if self.choices:
            return Literal[self.choices]
        if self.scale:
            return Annotated[int, Field(ge=1, le=self.scale)]
        if self.variations:
            count = self.variations
            return Annotated[list[str], Field(min_length=count, max_length=count)]
        return Annotated[str, Field(max_length=MAX_FIELD_CHARACTERS)]

    def answer_tokens(self, item_tokens: int) -> int:
        """A generous guess, for sizing requests and estimating their cost."""
        if self.variations:
            return 10 + self.variations * (10 + item_tokens * 3 // 2)
        return 10 if self.choices or self.scale else 40


def split_choices(text: str | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, (text or "").split(",")))))
