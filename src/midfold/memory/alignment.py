"""Where a history stands against the stored one: it may extend it, edit it, or be a window on it.

Both are lists of fingerprints. Where an edit cannot be told from a new history, nothing is lost.
"""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

MAX_EXACT_COMPARISONS = 2_000_000  # Beyond it, a much repeated message does not start a match.


class Alignment(NamedTuple):
    """From `start` on, the history takes the place of what is stored from `cut` on."""

    start: int
    cut: int
    shared: int  # how many messages vouch for it


def align(stored: Sequence[str], history: Sequence[str]) -> Alignment | None:
    """None if the history is another one altogether."""
    front = _common_prefix(stored, history)
    if front in (len(stored), len(history)):
        return Alignment(front, front, front)
    if overlap := _overlap(stored[front:], history[front:]):
        return Alignment(front + overlap, len(stored), front + overlap)
    shift, agreeing = _diagonal(stored, history, front)
    if agreeing and shift > 0:  # a window with an edit, or with a summary in front
        if len(stored) - shift > 2 * len(history):  # It would erase far more than it shows.
            return None
        first = agreeing[0]
        start = first + _common_prefix(stored[first + shift :], history[first:])
        return Alignment(start, start + shift, front + len(agreeing))
    if not agreeing and front == 1 and len(stored) > len(history) > 2:
        return Alignment(1, len(stored), 1)  # The first message is kept, and the window has jumped.
    return Alignment(front, front, front + len(agreeing)) if front or agreeing else None


def _common_prefix(one: Sequence[str], other: Sequence[str]) -> int:
    most = min(len(one), len(other))
    return next((at for at in range(most) if one[at] != other[at]), most)


def _overlap(stored: Sequence[str], history: Sequence[str]) -> int:
    """The length of the longest end of `stored` with which `history` begins."""
    for size in range(min(len(stored), len(history)), 0, -1):
        if history[size - 1] == stored[-1] and history[:size] == stored[-size:]:
            return size
    return 0


def _diagonal(stored: Sequence[str], history: Sequence[str], front: int) -> tuple[int, list[int]]:
    """The shift of the longest common run, and the places in the history that agree at that shift.

    None agree unless most do: two conversations may well share an "ok" or a "thanks".
    """
    is_large = len(stored) * len(history) > MAX_EXACT_COMPARISONS
    # Backwards, so that the newest of equal runs wins.
    matcher = SequenceMatcher(None, stored[front:][::-1], history[front:][::-1], is_large)
    run = matcher.find_longest_match()
    shift = (len(stored) - run.a) - (len(history) - run.b)
    facing = range(max(front, front - shift), min(len(history), len(stored) - shift))
    agreeing = [at for at in facing if history[at] == stored[at + shift]]
    return shift, agreeing if run.size >= 2 and 2 * len(agreeing) > len(facing) else []
