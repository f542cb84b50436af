"""What a request is about: the names in it that tools have taken as arguments.

Names under one key are alternatives ("billing or search"), and names under keys that one call
takes go together ("billing for acme"). A passage about billing for someone else only misleads.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from midfold.context.core.log import LogEntry
from midfold.context.retrieval.excerpts import Excerpt
from midfold.context.retrieval.index import MAX_TERMS, LogIndex
from midfold.text.terms import all_terms, is_identifier, keywords

MAX_LOOKED_AT = 24  # of the newest messages that hold a word
MAX_NAME = 40


@dataclass(frozen=True)
class Topic:
    index: LogIndex
    names: list[dict[str, str]]  # for each key, its names as terms and as they were written
    ids: list[str]  # each is a subject in itself

    @classmethod
    def of(cls, index: LogIndex, text: str) -> "Topic":
        terms = keywords(text)[:MAX_TERMS]
        uses = {
            t: use for t in terms if not is_identifier(t) and (use := next(_uses(index, t), None))
        }
        keys = {use.key for use in uses.values()}
        together = max((keys & use.keys for use in uses.values()), key=len, default=set())
        names = [
            {term: use.value for term, use in uses.items() if use.key == key}
            for key in dict.fromkeys(use.key for use in uses.values())
            if key in together and len(together) > 1
        ]
        return cls(index, names, list(filter(is_identifier, terms)))

    def is_near(self, position: int) -> bool:
        """A quick guess at `admits`."""
        near = partial(self.index.is_near, position=position)
        return all(any(map(near, names)) for names in self.names) or any(map(near, self.ids))

    def admits(self, excerpt: Excerpt) -> bool:
        """A reply is about what its request was."""
        if any(map(is_identifier, excerpt.terms)):
            return True
        said = set(excerpt.terms)
        if not excerpt.entry.is_request:
            said.update(all_terms(self._request_before(excerpt.entry)[:500]))
        return all(not said.isdisjoint(names) for names in self.names)

    def _request_before(self, entry: LogEntry) -> str:
        earlier = self.index.log.entries[max(0, entry.position - MAX_LOOKED_AT) : entry.position]
        return next((each.message.text for each in reversed(earlier) if each.is_request), "")


class Use(NamedTuple):
    key: str
    value: str
    keys: set[str]  # of all the names in that call


def _uses(index: LogIndex, term: str) -> Iterator[Use]:
    """The arguments that are this one word, newest first."""
    for position in reversed(index.holders(term)[-MAX_LOOKED_AT:]):
        entry = index.log.entries[position]
        for call in entry.records if entry.message.calls and not entry.is_recall else ():
            names = [f for f in call.fields if len(f[1]) <= MAX_NAME and f[1].isalpha()]
            for key, value in names if call.is_call else ():
                if all_terms(value) == [term]:
                    yield Use(key, value, {key for key, _ in names})
