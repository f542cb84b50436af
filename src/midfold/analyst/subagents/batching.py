"""Cuts text to fit a request, and packs requests so that a trace's spans stay together."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from midfold.text.tokens import estimate

OVERLAP_CHARACTERS = 100  # so that a sentence that straddles a cut is whole in one piece
FRAME_TOKENS = 12  # the tags around a passage


@dataclass(frozen=True)
class Passage:
    text: str
    tokens: int
    trace_id: str


Batch = list[Passage]


def pieces(text: str, room: int) -> Iterator[tuple[str, int]]:
    """All of the text, in pieces of at most `room` tokens, each with its count."""
    tokens = estimate(text)
    if tokens <= room:
        yield text, tokens
        return
    step = max(1, len(text) * room // tokens * 4 // 5)
    overlap = min(OVERLAP_CHARACTERS, step // 5)
    for start in range(0, len(text) - overlap, step):
        yield from pieces(text[start : start + step + overlap], room)


def pack(passages: Iterable[Passage], share: Callable[[Passage], float]) -> list[Batch]:
    """`share` is how much of a request a passage takes. Only a trace too big for one is cut."""
    batches: list[Batch] = []
    free = 0.0
    for _, group in groupby(passages, lambda passage: passage.trace_id):
        related = list(group)
        if sum(map(share, related)) > free:
            free = 0
        for passage in related:
            if share(passage) > free:
                batches.append([])
                free = 1
            batches[-1].append(passage)
            free -= share(passage)
    return batches
