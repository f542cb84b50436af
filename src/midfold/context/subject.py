"""What a request is about: the names in it that tools have taken as arguments.

Names under one key are alternatives ("billing or search"), and names under keys that one call
takes go together ("billing for acme"). A passage about billing for someone else only misleads.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from midfold.context.excerpts import Excerpt
from midfold.context.log import Entry, Log
from midfold.context.search import MOST_TERMS, is_id, query_terms, words

MOST_LOOKED_AT = 24  # of the newest messages that hold a word
LONGEST_NAME = 40


@dataclass(frozen=True)
class Subject:
    log: Log
    names: list[dict[str, str]]  # for each key, its names as terms and as they were written
    ids: list[str]  # each is a subject in itself

    @classmethod
    def of(cls, log: Log, text: str) -> "Subject":
        terms = query_terms(text)[:MOST_TERMS]
        uses = {t: use for t in terms if not is_id(t) and (use := next(_uses(log, t), None))}
        keys = {use.key for use in uses.values()}
        together = max((keys & use.keys for use in uses.values()), key=len, default=set())
        names = [
            {term: use.value for term, use in uses.items() if use.key == key}
            for key in dict.fromkeys(use.key for use in uses.values())
            if key in together and len(together) > 1
        ]
        return cls(log, names, list(filter(is_id, terms)))

    def is_near(self, position: int) -> bool:
        """A quick guess at `admits`."""
        near = partial(self.log.index().is_near, position=position)
        return all(any(map(near, names)) for names in self.names) or any(map(near, self.ids))

    def admits(self, excerpt: Excerpt) -> bool:
        """A reply is about what its request was."""
        if any(map(is_id, excerpt.terms)):
            return True
        said = set(excerpt.terms)
        if not excerpt.entry.is_request:
            said.update(words(self._request_before(excerpt.entry)[:500]))
        return all(not said.isdisjoint(names) for names in self.names)

    def absence(self, before: int) -> str | None:
        """A line that says so, if the names have never met in one message."""
        index = self.log.index()
        holders = [{p for term in names for p in index.holders(term)} for names in self.names]
        if len(holders) < 2 or any(p < before for p in set.intersection(*holders)):
            return None
        first, *others = (" or ".join(names.values()) for names in self.names)
        together = f"{first} together with {' and '.join(others)}"
        return f"[A search of all earlier messages shows that {together} never came up.]"

    def _request_before(self, entry: Entry) -> str:
        earlier = self.log.entries[max(0, entry.position - MOST_LOOKED_AT) : entry.position]
        return next((each.message.text for each in reversed(earlier) if each.is_request), "")


class Use(NamedTuple):
    key: str
    value: str
    keys: set[str]  # of all the names in that call


def _uses(log: Log, term: str) -> Iterator[Use]:
    """The arguments that are this one word, newest first."""
    for position in reversed(log.index().holders(term)[-MOST_LOOKED_AT:]):
        entry = log.entries[position]
        for call in entry.records if entry.message.calls and not entry.is_recall else ():
            names = [f for f in call.fields if len(f[1]) <= LONGEST_NAME and f[1].isalpha()]
            for key, value in names if call.is_call else ():
                if words(value) == [term]:
                    yield Use(key, value, {key for key, _ in names})
