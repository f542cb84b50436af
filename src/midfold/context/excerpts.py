"""Finds the passages of a conversation that best answer a query."""

import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

from midfold.context.log import Entry, Log
from midfold.context.records import Record, show_field
from midfold.context.search import MOST_TERMS, Index, is_id, query_terms, words
from midfold.context.wording import one_line

EXCERPT_CHARACTERS = 420
MOST_PASSAGES = 3  # from one message
MOST_RECORDS = 300  # looked at closely in one message
NEARBY_CREDIT = 0.4  # for a term that is in the rest of the message or in its neighbours
EMPHASIS = 1.5  # on rare terms, so that a name outweighs the stock phrase around it
KEY_TERMS = 4  # a passage need not repeat all of a long query to answer it
USER_CREDIT = 1.2  # what a user said, such as a correction, outranks a tool that echoes it
PHRASE_CREDIT = 0.25  # for two terms that stand side by side, as in the query
UNKNOWN_CREDIT = 0.1  # a word that was never said is likely a rewording of one that was


@dataclass(frozen=True)
class Excerpt:
    entry: Entry
    text: str
    score: float  # 1 when the key terms of the query are there

    @property
    def line(self) -> str:
        return f"{self.entry.ref} {self.entry.speaker}: {self.text}"


class Query:
    def __init__(self, text: str, index: Index, partial_words: bool) -> None:
        self.weights: dict[str, float] = {}
        wanted = []
        terms = query_terms(text) or (words(text) if partial_words else [])
        for term in heapq.nlargest(
            MOST_TERMS, terms, lambda t: index.frequency(t) and index.rarity(t)
        ):
            forms = [term] if index.frequency(term) else []
            if (partial_words and is_id(term)) or (not forms and (partial_words or is_id(term))):
                forms += index.completions(term)
            weights = {form: index.rarity(form) ** EMPHASIS for form in forms}
            unknown = index.rarity(term) ** EMPHASIS * (1 if is_id(term) else UNKNOWN_CREDIT)
            self.weights |= weights
            wanted.append(max(weights.values(), default=unknown))
        self.total = sum(heapq.nlargest(KEY_TERMS, wanted))
        self.phrases = {pair for pair in pairwise(words(text)) if set(pair) <= self.weights.keys()}

    def score(self, text: str, nearby: Iterable[str]) -> float:
        found = words(text)
        present = self.weights.keys() & found
        phrases = self.phrases.intersection(pairwise(found))
        return (
            sum(self.weights[term] for term in sorted(present))
            + NEARBY_CREDIT * sum(self.weights[term] for term in nearby if term not in present)
            + PHRASE_CREDIT * sum(max(self.weights[t] for t in pair) for pair in sorted(phrases))
        ) / self.total

    def hint(self, text: str) -> float:
        """A quick upper bound on what `text` itself adds to the score."""
        lower = text.lower()
        return sum(weight for term, weight in self.weights.items() if term in lower)


def find(
    log: Log, text: str, among: Callable[[int], bool], limit: int, partial_words: bool = False
) -> list[Excerpt]:
    """The best excerpt of each of the best messages, best first; of equals, the newest."""
    index = log.index()
    query = Query(text, index, partial_words)
    excerpts = [
        _excerpt(log.entries[position], query, index)
        for position in index.best(query.weights, among, 2 * limit)
    ]
    excerpts = [
        replace(e, score=USER_CREDIT * e.score) if e.entry.is_request else e for e in excerpts
    ]
    excerpts.sort(key=lambda excerpt: (-round(excerpt.score, 6), -excerpt.entry.position))
    return [excerpt for excerpt in excerpts if excerpt.text][:limit]


def _excerpt(entry: Entry, query: Query, index: Index) -> Excerpt:
    nearby = [term for term in query.weights if index.is_near(term, entry.position)]
    subject = entry.speaker if entry.role == "tool" else ""
    if len(entry.text) <= EXCERPT_CHARACTERS:
        text = one_line(entry.text, EXCERPT_CHARACTERS)
        return Excerpt(entry, text, query.score(f"{subject} {entry.text}", nearby))
    records = entry.records
    likely = heapq.nlargest(
        MOST_RECORDS,
        range(len(records)),
        lambda i: (query.hint(records[i].text), records[i].is_error),
    )
    scores = {i: query.score(f"{subject} {records[i].text}", nearby) for i in likely}
    best = heapq.nlargest(MOST_PASSAGES, scores, lambda i: (scores[i], records[i].is_error, -i))
    if not best:
        return Excerpt(entry, "", 0)
    floor = query.score(subject, nearby)
    close = [i for i in best if scores[i] - floor >= 0.8 * (scores[best[0]] - floor)]
    if entry.role != "tool" and best[0] + 1 < len(records):  # A sentence often leans on the next.
        close = list(dict.fromkeys([best[0], best[0] + 1, *close]))
    close += [i for i in likely if records[i].is_error and i not in close][:1]
    passages, room = {}, EXCERPT_CHARACTERS
    for number in close:
        passage = _passage(records[number], query)
        if not passages or len(passage) <= room:
            passages[number] = passage
            room -= len(passage)
    return Excerpt(entry, " … ".join(passages[n] for n in sorted(passages)), scores[best[0]])


def _passage(record: Record, query: Query) -> str:
    """A record on one line. If it is long: the fields that match, then the shortest others."""
    if record.quote:
        return record.quote
    fields = [record.owner, *record.fields] if record.owner else list(record.fields)
    shown = [
        show_field((key, _around_match(value, query)), EXCERPT_CHARACTERS) for key, value in fields
    ]
    chosen, room = [], EXCERPT_CHARACTERS
    for i in sorted(
        range(len(shown)), key=lambda i: (i > 2, -query.hint(shown[i]), len(shown[i]) > 60, i)
    ):
        if len(shown[i]) <= room:
            chosen.append(i)
            room -= len(shown[i]) + 1
    return " ".join(shown[i] for i in sorted(chosen))


def _around_match(value: str, query: Query) -> str:
    width = EXCERPT_CHARACTERS // 2
    if len(value) <= width:
        return value
    lower = value.lower()
    rarest = max(
        (t for t in query.weights if t in lower), key=query.weights.__getitem__, default=""
    )
    if not rarest:
        return value[: width // 3] + "…"
    start = max(0, lower.find(rarest) - width // 3)
    return "…" * (start > 0) + value[start : start + width] + "…" * (start + width < len(value))
