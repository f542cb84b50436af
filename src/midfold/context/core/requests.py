"""The user's messages, told apart by structure alone, which is the same in every language."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import combinations, islice
from weakref import WeakKeyDictionary

from midfold.context.core.log import LogEntry
from midfold.context.core.parsing import segments
from midfold.text.terms import keywords

MIN_RARE = 3
CHANCE_TERMS = 12
MAX_PAIRED, MAX_SCANNED = 4, 200
NOVEL_SHARE = 0.5  # of a sentence's words are rare, if it stands alone
READ_CHARACTERS = 2_000  # from each end of a long message
QUESTION_MARKS = ("?", "\uff1f", "\u061f", "\u037e")

Words = tuple[tuple[frozenset[str], ...], frozenset[str]]
_READ: WeakKeyDictionary[LogEntry, Words] = WeakKeyDictionary()


class Standing(IntEnum):
    """How long a message is likely to matter, the longest first."""

    STATEMENT = 0  # says something new, and set no tool to work
    NEW_REQUEST = 1
    REMARK = 2  # set no tool to work, but resembles others
    ROUTINE = 3


@dataclass(eq=False)
class UserMessage:
    entry: LogEntry
    sentences: tuple[frozenset[str], ...]  # the words of each that is no question
    terms: frozenset[str]  # those, and the ids among them
    led_to_calls: bool = False

    @property
    def is_statement(self) -> bool:
        return bool(self.terms) and not self.led_to_calls


class Requests:
    def __init__(self, entries: Iterable[LogEntry] = ()) -> None:
        self.by_position: dict[int, UserMessage] = {}
        self._holders: defaultdict[str, list[UserMessage]] = defaultdict(list)
        self._newest: UserMessage | None = None
        for entry in entries:
            self.add(entry)

    def add(self, entry: LogEntry) -> None:
        if entry.is_request:
            if entry not in _READ:
                _READ[entry] = _statements(_ends(entry.message.text))
            self._newest = self.by_position[entry.position] = UserMessage(entry, *_READ[entry])
            for term in self._newest.terms:
                self._holders[term].append(self._newest)
        elif entry.message.calls and self._newest and not entry.is_recall:
            self._newest.led_to_calls = True

    def standing(self, request: UserMessage) -> Standing:
        sentences = ((set(filter(self._is_rare, words)), len(words)) for words in request.sentences)
        novel = [
            (len(rare), total)
            for rare, total in sentences
            if rare and len(rare) >= NOVEL_SHARE * total and not self._is_said_again(request, rare)
        ]
        if request.is_statement:
            return Standing.STATEMENT if novel else Standing.REMARK
        # One or two rare words may just fill the slots of a routine request.
        is_new = any(rare > 2 or rare == total > 1 for rare, total in novel)
        return Standing.NEW_REQUEST if is_new else Standing.ROUTINE

    def updates(self, request: UserMessage) -> list[UserMessage]:
        """The later messages on its subject, and on theirs. Any may correct or withdraw it.

        The most closely linked come first.
        """
        found, seen = [request], {request}
        for earlier in found:
            fresh = [each for each in self._on_subject(earlier) if each not in seen]
            found += fresh
            seen.update(fresh)
        return found[1:]

    def statements_after(self, request: UserMessage, before: int) -> Iterator[UserMessage]:
        """Those up to a position that stand alone."""
        later = (self.by_position.get(at) for at in range(_position(request) + 1, before))
        statements = (each for each in later if each and each.is_statement)
        return (each for each in statements if self.standing(each) is Standing.STATEMENT)

    def _on_subject(self, request: UserMessage) -> Iterator[UserMessage]:
        """The later ones that share a rare term with it, or two that seldom come together."""
        rarest = sorted(request.terms, key=lambda term: (len(self._holders[term]), term))
        groups = [self._holders[term] for term in rarest if self._is_rare(term)]
        for first, second in combinations(rarest[len(groups) :][:MAX_PAIRED], 2):
            both = (other for other in self._holders[first][-MAX_SCANNED:] if second in other.terms)
            if len(pair := list(islice(both, self._rare + 1))) <= self._rare:
                groups.append(pair)
        position = _position(request)
        shared = Counter(
            other for group in groups for other in group if _position(other) > position
        )
        for other, terms in shared.most_common():  # Long messages share a word or two by chance.
            if terms * CHANCE_TERMS >= min(len(request.terms), len(other.terms)):
                yield other

    def _is_said_again(self, request: UserMessage, terms: set[str]) -> bool:
        """A turn of phrase recurs, however rarely. Its newest use stands for the others."""
        holders = min((self._holders[term] for term in terms), key=len)
        alike = [other for other in holders if 3 * len(terms & other.terms) >= 2 * len(terms)]
        return len(alike) >= MIN_RARE and request is not alike[-1]

    def _is_rare(self, term: str) -> bool:
        return len(self._holders[term]) <= self._rare

    @property
    def _rare(self) -> int:
        """How many of the user's messages may hold a term that is rare."""
        return max(MIN_RARE, int(len(self.by_position) ** (1 / 3)))


def _position(request: UserMessage) -> int:
    return request.entry.position


def _ends(text: str) -> str:
    is_long = len(text) > 2 * READ_CHARACTERS
    return f"{text[:READ_CHARACTERS]}\n{text[-READ_CHARACTERS:]}" if is_long else text


def _statements(text: str) -> Words:
    sentences = (s for s in segments(text, split_over=0) if not s.rstrip().endswith(QUESTION_MARKS))
    terms = [keywords(sentence) for sentence in sentences]
    words = (frozenset(term for term in some if not any(map(str.isdigit, term))) for some in terms)
    return tuple(words), frozenset().union(*terms)
