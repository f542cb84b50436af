"""Finds the user's standing instructions that bear on a request.

The policy decides which ones a note holds. A model more often obeys one that is beside the task.
"""

from collections.abc import Callable, Iterator

from midfold.context.excerpts import Excerpt, Query
from midfold.context.log import Entry, Log
from midfold.context.policies.instructions import LIKELY, firmness
from midfold.context.policies.signals import salient_records
from midfold.context.wording import one_line

MOST_REMINDERS = 2
LEAST_OF_BEST = 0.4
MOST_MESSAGES = 8
RULE_CHARACTERS = 240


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
            if terms := query.terms_in(rule):
                score = sum(query.weights[term] for term in terms)
                found[rule] = Excerpt(entry, "user", one_line(rule, RULE_CHARACTERS), score, terms)
    ranked = sorted(found.values(), key=lambda rule: (-rule.score, -rule.entry.position))
    return [
        rule for rule in ranked[:MOST_REMINDERS] if rule.score >= LEAST_OF_BEST * ranked[0].score
    ]


def _rules(entry: Entry) -> Iterator[str]:
    for record in salient_records(entry) if entry.is_request else ():
        is_statement = record.result is None and not record.quote.endswith("?")
        if is_statement and firmness(record.quote) >= LIKELY:
            yield record.quote
