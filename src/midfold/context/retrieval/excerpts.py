"""Finds the passages of a conversation that best answer a query."""

import heapq
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from midfold.context.core.log import LogEntry
from midfold.context.core.notes import NoteLine
from midfold.context.core.records import Record, show_field, show_fields
from midfold.context.retrieval.index import MAX_TERMS, Index, LogIndex
from midfold.formats.content import sendable
from midfold.text.lines import one_line
from midfold.text.ranking import relevance
from midfold.text.terms import all_terms, is_identifier, keywords

EXCERPT_CHARACTERS = 420
MAX_PASSAGES = 3  # from one message
MAX_RECORDS = 300  # looked at closely in one message
KEY_TERMS = 3  # a passage need not repeat all of a long query to answer it

PHRASE_CREDIT = 0.25  # for two terms that stand side by side, as in the query
LONE_WORD_CREDIT = 0.5  # one word of several, however rare, may match by chance
USER_CREDIT = 1.15  # what a user said, such as a correction, outranks a tool that echoes it

_LABEL = re.compile(r"(?<=\w )[A-HJ-Z]\b")  # as in "plan A"


@dataclass(frozen=True)
class Excerpt:
    entry: LogEntry
    speaker: str
    text: str
    score: float = 0  # about 1 when the key terms of the query are there
    terms: tuple[str, ...] = ()  # those of the query that it holds, rarest first

    @property
    def line(self) -> NoteLine:
        return NoteLine(
            f"{self.entry.ref} {self.speaker}: {sendable(self.text)}", self.entry.position
        )


class WeightedQuery:
    """The words of a query that the conversation knows, each weighted by its rarity."""

    def __init__(self, text: str, index: Index, partial_words: bool) -> None:
        labels = [label.lower() for label in _LABEL.findall(text)]
        terms = keywords(text) + labels or (all_terms(text) if partial_words else [])
        terms.sort(key=lambda term: (not is_identifier(term), index.frequency(term) or len(index)))
        self.weights: dict[str, float] = {}
        wanted = []
        for term in terms[:MAX_TERMS]:
            forms = [term] if index.frequency(term) else []
            if (partial_words and is_identifier(term)) or (
                not forms and (partial_words or is_identifier(term))
            ):
                forms += index.completions(term)
            self.weights |= {form: index.rarity(form) for form in forms}
            if forms or is_identifier(term):
                wanted.append(max(map(index.rarity, forms or [term])))
        self._total = sum(heapq.nlargest(KEY_TERMS, wanted))
        self._is_long = len(terms) > 2
        self._phrases = {
            pair for pair in pairwise(all_terms(text)) if set(pair) <= self.weights.keys()
        }

    def score(self, text: str, nearby: set[str]) -> float:
        found, weights = all_terms(text), self.weights
        present = weights.keys() & found
        phrases = sorted(self._phrases.intersection(pairwise(found)))
        score = relevance(weights, present, nearby)
        score += PHRASE_CREDIT * sum(max(weights[term] for term in pair) for pair in phrases)
        is_chance = self._is_long and len(present) < 2 and not any(map(is_identifier, present))
        return score / self._total * (LONE_WORD_CREDIT if is_chance else 1)

    def terms_in(self, text: str) -> tuple[str, ...]:
        present = self.weights.keys() & all_terms(text)
        return tuple(sorted(present, key=lambda term: (-self.weights[term], term)))

    def hint(self, text: str) -> float:
        """A quick guess at `score`, to choose what is worth scoring."""
        lower = text.lower()
        return sum(weight for term, weight in self.weights.items() if term in lower)


def find(
    index: LogIndex,
    text: str,
    among: Callable[[int], bool],
    limit: int,
    partial_words: bool = False,
) -> list[Excerpt]:
    """The best excerpt of each of the best messages, best first; of equals, the newest."""
    query = WeightedQuery(text, index, partial_words)
    excerpts = []
    for position in index.best(query.weights, among, 2 * limit + 4):
        entry = index.log.entries[position]
        nearby = index.nearby(query.weights, position)
        speaker, passage, score = _best_of(entry, query, nearby)
        if passage:
            terms = query.terms_in(f"{speaker} {passage}")
            credit = USER_CREDIT if entry.is_request else 1
            excerpts.append(Excerpt(entry, speaker, passage, credit * score, terms))
    excerpts.sort(key=lambda excerpt: (-round(excerpt.score, 6), -excerpt.entry.position))
    return excerpts[:limit]


def _best_of(entry: LogEntry, query: WeightedQuery, nearby: set[str]) -> tuple[str, str, float]:
    """Who said it, the passage, and its score."""
    records, is_result = entry.records, bool(entry.answers)

    def score(number: int, text: str) -> float:
        """A result's call says what each of its rows is about."""
        result = records[number].result if records else None
        return query.score(text if result is None else f"{entry.speakers[result]} {text}", nearby)

    has_one_source = len(entry.answers) + bool(entry.message.text) <= 1
    if not records or (has_one_source and len(entry.text) <= EXCERPT_CHARACTERS // (1 + is_result)):
        return entry.speaker, _whole(entry), score(0, entry.text)
    likely = heapq.nlargest(
        MAX_RECORDS,
        range(len(records)),
        lambda i: (query.hint(records[i].text), records[i].is_error),
    )
    scores = {number: score(number, records[number].text) for number in likely}
    best = heapq.nlargest(MAX_PASSAGES, scores, lambda i: (scores[i], records[i].is_error, -i))
    top, floor = best[0], score(best[0], "")
    wanted = [i for i in best if scores[i] - floor >= 0.8 * (scores[top] - floor)]
    wanted = [i for i in wanted if records[i].is_error or not records[top].is_error]
    if records[top].result is None and top + 1 < len(records):  # A sentence leans on the next.
        wanted.insert(1, top + 1)
    wanted += [i for i in likely if records[i].is_error][:1]
    passages: dict[int, str] = {}
    for number in (i for i in wanted if records[i].result == records[top].result):
        passage = _passage(records[number], query)
        if not passages or sum(map(len, (passage, *passages.values()))) <= EXCERPT_CHARACTERS:
            passages[number] = passage
    text = " … ".join(passages[number] for number in sorted(passages))
    return entry.speaker_of(records[top]), text, scores[top]


def _whole(entry: LogEntry) -> str:
    """A table on one line cannot be read, so its cells go under their columns' names."""
    records = entry.records
    if len({bool(record.quote) for record in records}) < 2 or entry.message.calls:
        return one_line(entry.text, EXCERPT_CHARACTERS)
    named = "; ".join(
        record.quote or show_fields(record.fields)
        for record, following in zip_longest(records, records[1:])
        if not (record.quote and following and not following.quote)
    )
    # With commas or tabs, the first row may be no header.
    is_safe = "|" in entry.text and len(named) <= EXCERPT_CHARACTERS
    return one_line(named if is_safe else "; ".join(entry.text.splitlines()), EXCERPT_CHARACTERS)


def _passage(record: Record, query: WeightedQuery) -> str:
    """A record on one line. If it is long: its first fields, those that match, then short ones."""
    if record.quote:
        return record.quote
    fields = [record.owner, *record.fields] if record.owner else record.fields
    shown = [show_field((k, _around_match(v, query)), EXCERPT_CHARACTERS) for k, v in fields]
    order = sorted(
        range(len(shown)), key=lambda i: (i > 2, -query.hint(shown[i]), len(shown[i]) > 60, i)
    )
    chosen, room = [], EXCERPT_CHARACTERS
    for number in order:
        if len(shown[number]) <= room:
            chosen.append(number)
            room -= len(shown[number]) + 1
    return " ".join(shown[number] for number in sorted(chosen))


def _around_match(value: str, query: WeightedQuery) -> str:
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
