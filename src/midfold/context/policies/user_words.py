"""Quotes the user's messages, in order and word for word, as far as the room goes."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from midfold.context.core.notes import NoteLine, indented
from midfold.context.core.requests import Requests, Standing, UserMessage
from midfold.context.policies.base import Middle
from midfold.text.lines import clip_middle, cost

SHARE = 0.6  # of the room
ROUTINE_SHARE = 0.15  # once they do not all fit, more routine requests would only repeat
MIN_CLIP = 400  # characters: a long paste must not crowd out the rest
CLIP_SHARE = 1 / 5  # of their room, for one message


@dataclass(frozen=True)
class UserWords:
    lines: list[NoteLine]
    is_enough: bool  # to add to the earlier notes. If not, those must be written anew


def user_words(middle: Middle) -> UserWords:
    requests = Requests(middle.history)
    asked = [
        requests.by_position[entry.position]
        for step in middle.steps
        for entry in step.entries
        if entry.is_request and entry.message.text.strip()
    ]
    room = middle.room if middle.earlier else int(SHARE * middle.room)
    whole = Quotes(middle, asked, room, characters=16 * room)
    if all(whole.add([request]) for request in reversed(asked)):
        return UserWords(whole.lines, is_enough=True)

    quotes = Quotes(middle, asked, room, characters=max(MIN_CLIP, int(4 * CLIP_SHARE * room)))
    earlier = [e.position for step in middle.earlier for e in step.entries if e.is_request]
    quoted = [requests.by_position[position] for position in earlier if position in middle.quoted]
    is_enough = len(quoted) < len(earlier)  # Until now they all fitted, and they still may.
    is_enough &= quotes.add(update for each in quoted for update in requests.updates(each))
    for first in islice(requests.by_position.values(), 1):  # It is always in view.
        if not quotes.add(updates := requests.updates(first)):
            for update in updates:  # Its nearest corrections are better than none.
                quotes.add([update])
    standings = {request: requests.standing(request) for request in asked}
    for standing in Standing:
        if standing is Standing.ROUTINE:
            quotes.room = min(quotes.room, int(ROUTINE_SHARE * middle.room))
        # Newest first and with no gaps, since a withdrawal need not name what it withdraws.
        for request in (each for each in reversed(asked) if standings[each] is standing):
            if not quotes.add([request, *requests.updates(request)]):
                is_enough &= standing is Standing.ROUTINE
                break
    return UserWords(quotes.lines, is_enough)


class Quotes:
    def __init__(
        self, middle: Middle, asked: list[UserMessage], room: int, characters: int
    ) -> None:
        self._count, self._left, self._characters = middle.count, set(asked), characters
        self._lines: dict[str, NoteLine] = {}
        self.room = room

    @property
    def lines(self) -> list[NoteLine]:
        return sorted(self._lines.values(), key=lambda line: line.position or 0)

    def add(self, requests: Iterable[UserMessage]) -> bool:
        """All of these that this fold takes out of the view, or none."""
        new, tokens = {}, 0
        for request in self._left.intersection(requests):
            entry = request.entry
            text = indented(clip_middle(entry.message.text.strip(), self._characters))
            new[request] = NoteLine(f"{entry.ref} user: {text}", entry.position)
            tokens += cost([new[request].text], self._count)
            if tokens > self.room:
                return False
        self.room -= tokens
        self._left -= new.keys()
        self._lines |= {line.text: line for line in new.values()}
        return True
