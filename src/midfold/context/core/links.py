"""Calls whose results come in a later step: a server's tools, and a client's that run on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from midfold.formats.message import ASYNC, SERVER, Call, Message, take_call


@dataclass(frozen=True, eq=False)
class Link:
    call: Call
    position: int  # of the message that makes the call


class End(NamedTuple):
    position: int
    is_answered: bool  # or else the user spoke first, and the server's call was given up


@dataclass
class Pairing:
    """Pairs one message's results with the calls that are waiting or open before it."""

    waiting: list[Call]
    open: list[Link]
    ended: dict[Link, End] = field(default_factory=dict)
    has_strays: bool = False

    def take(self, message: Message, position: int) -> Sequence[Call | None]:
        """For each of the message's results, its call."""
        for call in message.calls:
            if call.kind in (SERVER, ASYNC):
                self.open.append(Link(call, position))
            else:
                self.waiting.append(call)
        self.has_strays = not {link.call.id for link in self.open}.issuperset(message.callers)
        answers: list[Call | None] = []
        for result in message.results:
            id, is_running = result.call_id, result.kind == "running"
            if result.is_server and answers and (last := answers[-1]) and last.id == id:
                answers.append(last)  # A further text of the same result.
            elif not result.is_server and (waited := take_call(self.waiting, id)):
                answers.append(waited)
                if is_running:
                    self.open.append(Link(replace(waited, kind=ASYNC), position))
            elif link := next((each for each in self.open if each.call.id == id), None):
                answers.append(link.call)
                if not is_running:
                    self._end(link, End(position, True))
            else:
                answers.append(None)
        if message.role == "user" or (message.role == "tool" and not all(answers)):
            for link in [link for link in self.open if link.call.is_server]:
                self._end(link, End(position, False))
                self.has_strays = True
        self.has_strays |= not all(answers)
        return answers

    def _end(self, link: Link, end: End) -> None:
        self.open.remove(link)
        self.ended[link] = end
