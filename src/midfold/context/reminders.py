"""Finds the user's standing instructions that bear on a request.

The policy decides which ones a note holds. A model more often obeys one that is beside the task.
"""

import re
from collections.abc import Callable, Iterator

from midfold.context.excerpts import Excerpt, Query
from midfold.context.log import Entry, Log
from midfold.context.policies.instructions import LIKELY, firmness
from midfold.context.policies.signals import salient_records
from midfold.context.search import query_terms, words
from midfold.context.wording import one_line

MOST_REMINDERS = 2
LEAST_OF_BEST = 0.4
MOST_MESSAGES = 8
RULE_CHARACTERS = 240
LONGEST_TYPED = 2_000

_PASTE = re.compile(r"\"\"\"|```|:\s*\n|\n-{3}|\u201c[^\u201d]*$")
_WITHDRAWING = words("scrap forget disregard ignore revoke longer anymore nevermind")


def reminders(log: Log, text: str, among: Callable[[int], bool]) -> list[Excerpt]:
    """Those that share the rarest words with `text`, best first; of equals, the newest."""
    index = log.index()
    query = Query(text, index, partial_words=False)

    def has_rule(position: int) -> bool:
        return among(position) and any(_rules(log.entries[position]))

    found: dict[str, Excerpt] = {}
    for position in sorted(index.best(query.weights, has_rule, MOST_MESSAGES)):
        entry = log.entries[position]
        for rule in _rules(entry):
            if (terms := query.terms_in(rule)) and not _may_be_withdrawn(log, position, rule):
                score = sum(query.weights[term] for term in terms)
                found[rule] = Excerpt(entry, "user", one_line(rule, RULE_CHARACTERS), score, terms)
    ranked = sorted(found.values(), key=lambda rule: (-rule.score, -rule.entry.position))
    return [
        rule for rule in ranked[:MOST_REMINDERS] if rule.score >= LEAST_OF_BEST * ranked[0].score
    ]


def _rules(entry: Entry) -> Iterator[str]:
    for record in salient_records(entry) if entry.is_request else ():
        is_statement = record.result is None and not record.quote.endswith("?")
        if is_statement and firmness(record.quote) >= LIKELY and _is_own(entry, record.quote):
            yield record.quote


def _is_own(entry: Entry, sentence: str) -> bool:
    """Not in something that the user quoted or pasted."""
    text = entry.message.text
    before = text.partition(sentence)[0]
    is_quoted = before.count('"') % 2 or sentence.count('"') % 2 or sentence.startswith(('"', ">"))
    return len(text) <= LONGEST_TYPED and not is_quoted and not _PASTE.search(before)


def _may_be_withdrawn(log: Log, position: int, rule: str) -> bool:
    about = {*query_terms(rule), *words("rule instruction that")}
    later = {p for word in _WITHDRAWING for p in log.index().holders(word)[-50:] if p > position}
    said = (log.entries[p].message.text[:LONGEST_TYPED] for p in later if log.entries[p].is_request)
    return any(not about.isdisjoint(words(text)) for text in said)
