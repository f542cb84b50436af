"""Works out which earlier passages a request refers to."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile

from midfold.context.core.log import LogEntry
from midfold.context.core.notes import NoteLine
from midfold.context.core.records import LABEL_CHARACTERS
from midfold.context.core.requests import QUESTION_MARKS
from midfold.context.retrieval.excerpts import EXCERPT_CHARACTERS, Excerpt, find
from midfold.context.retrieval.index import BEHIND, LogIndex
from midfold.context.retrieval.topic import Topic
from midfold.text.lines import clip_middle, one_line
from midfold.text.terms import all_terms, is_identifier, keywords

MAX_EXCERPTS = 6
# Scores, and shares of the best one. Checked with `midfold eval`.
MIN_SCORE = 0.3
FULL_MATCH = 0.7
TIE = 0.9
CLOSE = 0.75
MIN_OF_BEST = 0.65  # in view or not, so a request about what is in view brings little back
MAX_MENTIONS = 8  # of an id that links two passages
MAX_UNLINKED = 3  # later statements on other subjects, that come back along with one
MIN_WORDS = 3  # in a reply that is more than an acknowledgement

Filter = Callable[[int], bool]


def passages_for(topic: Topic, text: str, before: int, is_hidden: Filter) -> list[Excerpt]:
    """One passage for each message, in the order in which they should be given room."""
    index = topic.index

    def is_candidate(position: int) -> bool:
        return (
            position < before
            and topic.is_near(position)
            and _says_more(index.log.entries[position])
        )

    found = _standing_out(list(filter(topic.admits, find(index, text, is_candidate, MAX_EXCERPTS))))
    asked, best = set(all_terms(text)), _worth_showing(found, is_hidden)
    if not best:
        return []
    best.sort(key=lambda excerpt: not _new_ids(excerpt, asked))  # Answers before questions.
    if not (best[0].entry.is_request and _new_ids(best[0], asked)):
        best[:0] = _results_of(index, best[0], text, is_hidden)
    first, links = best[0], _links(index, best[0], asked, is_hidden)
    covered = asked.intersection(all_terms(" ".join(link.line.text for link in links))).union(
        first.terms
    )
    rest = [excerpt for excerpt in best[1:] if not _is_half_match(excerpt, first, covered)]
    # Of two that are close, the later one may correct the earlier.
    leading = sorted(
        [first, *rest[:1]], key=lambda e: (e.score < CLOSE * first.score, -e.entry.position)
    )
    if rest and not _new_ids(rest[0], asked):
        leading = [first]
    links += [link for second in rest[:1] for link in _links(index, second, asked, is_hidden)]
    replies = [_reply_to(index, e.entry) for e in (first, *rest[:1]) if e.entry.is_request]
    answers = [
        Excerpt(r, r.role, one_line(r.text, 300)) for r in replies if r and is_hidden(r.position)
    ]
    distinct: dict[int, Excerpt] = {}
    for excerpt in (*leading, *links, *answers, *rest):
        distinct.setdefault(excerpt.entry.position, excerpt)
    return list(distinct.values())


def with_updates(index: LogIndex, excerpt: Excerpt, before: int) -> list[NoteLine]:
    """What the user said never comes back without what they said of it later."""
    requests = index.requests
    if not (request := requests.by_position.get(excerpt.entry.position)):
        return [excerpt.line]
    later = set(requests.updates(request))
    if request.is_statement:  # A withdrawal need not name what it withdraws.
        statements = list(islice(requests.statements_after(request, before), MAX_UNLINKED + 1))
        later.update(statements if len(statements) <= MAX_UNLINKED else ())
    entries = [each.entry for each in later if each.entry.position < before]
    texts = [
        one_line(clip_middle(e.message.text, EXCERPT_CHARACTERS), EXCERPT_CHARACTERS)
        for e in entries
    ]
    return [
        excerpt.line,
        *(Excerpt(e, "user", t).line for e, t in zip(entries, texts, strict=True)),
    ]


def _is_half_match(excerpt: Excerpt, first: Excerpt, covered: set[str]) -> bool:
    """It is from another turn, and answers only part of what the first and its links do."""
    is_near = abs(excerpt.entry.position - first.entry.position) <= BEHIND
    is_part = set(excerpt.terms) <= covered and not set(first.terms) <= set(excerpt.terms)
    return is_part and not is_near and not _is_statement(excerpt)


def _is_statement(excerpt: Excerpt) -> bool:
    return excerpt.entry.is_request and not excerpt.text.endswith(QUESTION_MARKS)


def _says_more(entry: LogEntry) -> bool:
    """Not a short call, which its result's label repeats, nor a bare acknowledgement."""
    if entry.role != "assistant" or len(entry.text) > 2 * LABEL_CHARACTERS:
        return True
    return len(keywords(entry.message.text)) >= MIN_WORDS


def _standing_out(found: Sequence[Excerpt]) -> list[Excerpt]:
    """Nothing, if many passages match in part and equally: they share only a stock phrase."""
    if not found or found[0].score < MIN_SCORE or not found[0].terms:
        return []
    best = found[0]
    is_tie = len(found) == MAX_EXCERPTS and found[-1].score > TIE * best.score
    if is_tie and best.score < FULL_MATCH:
        return []
    close = (excerpt for excerpt in found if excerpt.score >= MIN_OF_BEST * best.score)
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
    return [
        w for w in dict.fromkeys(all_terms(excerpt.text)) if is_identifier(w) and w not in known
    ]


def _links(index: LogIndex, excerpt: Excerpt, asked: set[str], among: Filter) -> list[Excerpt]:
    """Passages of other turns that name the same rare id: a join, or a correction."""
    position = excerpt.entry.position
    ids = [word for word in _new_ids(excerpt, asked) if 1 < index.frequency(word) <= MAX_MENTIONS]

    def is_elsewhere(other: int) -> bool:
        entry = index.log.entries[other]
        is_same_turn = other == position or (
            abs(other - position) <= BEHIND and not entry.is_request
        )
        return among(other) and not is_same_turn and _says_more(entry)

    found = find(index, " ".join(ids), is_elsewhere, MAX_EXCERPTS) if ids else []
    return [link for link in found if link.terms and _new_ids(link, {*asked, *ids})][:2]


def _results_of(index: LogIndex, excerpt: Excerpt, text: str, among: Filter) -> list[Excerpt]:
    """A request or a reply has the question's words, but its turn's results have the answer."""
    entries, position = index.log.entries, excerpt.entry.position
    start = next((at for at in range(position, -1, -1) if entries[at].is_request), position)
    results = {e.position for e in _turn(index, entries[start]) if e.answers and among(e.position)}
    if excerpt.entry.answers or not results:
        return []
    found = find(index, text, results.__contains__, 1)
    return [replace(each, score=excerpt.score) for each in found if each.terms]


def _turn(index: LogIndex, request: LogEntry) -> Iterator[LogEntry]:
    entries = index.log.entries
    later = map(entries.__getitem__, range(request.position + 1, len(entries)))
    return takewhile(lambda entry: not entry.is_request, later)


def _reply_to(index: LogIndex, request: LogEntry) -> LogEntry | None:
    """The last thing that the model said in this request's turn."""
    replies = [entry for entry in _turn(index, request) if entry.role == "assistant"]
    return replies[-1] if replies and _says_more(replies[-1]) else None
