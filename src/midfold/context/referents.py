"""Works out which earlier passages a request refers to."""

from collections.abc import Callable, Sequence
from itertools import islice, takewhile

from midfold.context.excerpts import Excerpt, find
from midfold.context.log import Entry, Log
from midfold.context.records import LABEL_CHARACTERS
from midfold.context.search import BEHIND, is_id, query_terms, words
from midfold.context.subject import Subject
from midfold.context.wording import one_line

MOST_EXCERPTS = 6
# Scores, and shares of the best one. Checked with `midfold eval`.
LEAST_SCORE = 0.3
FULL_MATCH = 0.7
TIE = 0.9
CLOSE = 0.75
LEAST_OF_BEST = 0.65  # in view or not, so a request about what is in view brings little back
MOST_MENTIONS = 8  # of an id that links two passages
LEAST_WORDS = 3  # in a reply that is more than an acknowledgement

Filter = Callable[[int], bool]


def referents(
    subject: Subject, text: str, before: int, is_hidden: Filter, rules: Sequence[Excerpt]
) -> list[Excerpt]:
    """One passage for each message, in the order in which they should be given room."""
    log = subject.log

    def is_candidate(position: int) -> bool:
        return position < before and subject.is_near(position) and _says_more(log.entries[position])

    found = _standing_out(
        list(filter(subject.admits, find(log, text, is_candidate, MOST_EXCERPTS)))
    )
    found = [excerpt for excerpt in found if not _is_told(excerpt, rules)]
    asked, best = set(words(text)), _worth_showing(found, is_hidden)
    if not best:
        return []
    best.sort(key=lambda excerpt: not _new_ids(excerpt, asked))  # Answers before questions.
    first, links = best[0], _links(log, best[0], asked, is_hidden)
    covered = asked.intersection(words(" ".join(link.line for link in links))).union(first.terms)
    rest = [excerpt for excerpt in best[1:] if not _is_half_match(excerpt, first, covered)]
    # Of two that are close, the later one may correct the earlier.
    leading = sorted(
        [first, *rest[:1]], key=lambda e: (e.score < CLOSE * first.score, -e.entry.position)
    )
    if rest and not _new_ids(rest[0], asked):
        leading = [first]
    links += [link for second in rest[:1] for link in _links(log, second, asked, is_hidden)]
    replies = [_reply_to(log, e.entry) for e in (first, *rest[:1]) if e.entry.is_request]
    answers = [
        Excerpt(r, r.role, one_line(r.text, 300)) for r in replies if r and is_hidden(r.position)
    ]
    distinct: dict[int, Excerpt] = {}
    for excerpt in (*leading, *links, *answers, *rest):
        distinct.setdefault(excerpt.entry.position, excerpt)
    return list(distinct.values())


def _is_half_match(excerpt: Excerpt, first: Excerpt, covered: set[str]) -> bool:
    """It is from another turn, and answers only part of what the first and its links do."""
    is_near = abs(excerpt.entry.position - first.entry.position) <= BEHIND
    is_part = set(excerpt.terms) <= covered and not set(first.terms) <= set(excerpt.terms)
    return is_part and not is_near and not _is_statement(excerpt)


def _is_statement(excerpt: Excerpt) -> bool:
    return excerpt.entry.is_request and not excerpt.text.endswith("?")


def _is_told(excerpt: Excerpt, rules: Sequence[Excerpt]) -> bool:
    """It matched for a rule in it, which comes back on its own."""
    return any(r.entry is excerpt.entry and set(excerpt.terms) <= set(r.terms) for r in rules)


def _says_more(entry: Entry) -> bool:
    """Not a short call, which its result's label repeats, nor a bare acknowledgement."""
    if entry.role != "assistant" or len(entry.text) > 2 * LABEL_CHARACTERS:
        return True
    return len(query_terms(entry.message.text)) >= LEAST_WORDS


def _standing_out(found: Sequence[Excerpt]) -> list[Excerpt]:
    """Nothing, if many passages match in part and equally: they share only a stock phrase."""
    if not found or found[0].score < LEAST_SCORE or not found[0].terms:
        return []
    best = found[0]
    is_tie = len(found) == MOST_EXCERPTS and found[-1].score > TIE * best.score
    if is_tie and best.score < FULL_MATCH:
        return []
    close = (excerpt for excerpt in found if excerpt.score >= LEAST_OF_BEST * best.score)
    return [e for e in close if e.entry.is_request or not _is_lookalike(e, best)]


def _is_lookalike(excerpt: Excerpt, best: Excerpt) -> bool:
    """It has only half of the best one's subject and none of its own: another of that kind."""
    has_own_subject = not set(excerpt.terms[:1]) <= set(best.terms)
    return not has_own_subject and not set(best.terms[:2]) <= set(excerpt.terms)


def _worth_showing(found: Sequence[Excerpt], is_hidden: Filter) -> list[Excerpt]:
    hidden = [excerpt for excerpt in found if is_hidden(excerpt.entry.position)]
    if not any(excerpt.entry.is_request for excerpt in hidden):
        return hidden
    # Beside the question, an old statement would outweigh its correction further up the view.
    return [e for e in found if e in hidden or _is_statement(e)]


def _new_ids(excerpt: Excerpt, known: set[str]) -> list[str]:
    return [w for w in dict.fromkeys(words(excerpt.text)) if is_id(w) and w not in known]


def _links(log: Log, excerpt: Excerpt, asked: set[str], among: Filter) -> list[Excerpt]:
    """Passages of other turns that name the same rare id: a join, or a correction."""
    index, position = log.index(), excerpt.entry.position
    ids = [word for word in _new_ids(excerpt, asked) if 1 < index.frequency(word) <= MOST_MENTIONS]

    def is_elsewhere(other: int) -> bool:
        entry = log.entries[other]
        is_same_turn = other == position or (
            abs(other - position) <= BEHIND and not entry.is_request
        )
        return among(other) and not is_same_turn and _says_more(entry)

    found = find(log, " ".join(ids), is_elsewhere, MOST_EXCERPTS) if ids else []
    return [link for link in found if link.terms and _new_ids(link, {*asked, *ids})][:2]


def _reply_to(log: Log, request: Entry) -> Entry | None:
    """The last thing that the model said in this request's turn."""
    later = islice(log.entries, request.position + 1, None)
    turn = takewhile(lambda entry: not entry.is_request, later)
    replies = [entry for entry in turn if entry.role == "assistant"]
    return replies[-1] if replies and _says_more(replies[-1]) else None
