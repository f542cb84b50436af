"""The fixed rule: the newest steps whole, and the two ends of each folded message."""

from midfold.context.core.log import LogEntry
from midfold.context.core.notes import NoteLine
from midfold.context.policies.base import Fold, Middle
from midfold.text.lines import clip_middle, one_line, take

LINE_CHARACTERS = 200
TAIL_SHARE = 0.5


def head_tail(middle: Middle) -> Fold:
    keep, room = [], middle.room
    steps = list(middle.steps)
    while steps and room - steps[-1].tokens >= (1 - TAIL_SHARE) * middle.room:
        room -= steps[-1].tokens
        keep.append(steps.pop().position)
    entries = [entry for step in reversed(steps) for entry in reversed(step.entries)]
    texts = take(map(_line, entries), room, middle.count)
    lines = [NoteLine(text, entry.position) for text, entry in zip(texts, entries, strict=False)]
    return Fold(lines[::-1], keep)


def _line(entry: LogEntry) -> str:
    ends = one_line(clip_middle(entry.text, LINE_CHARACTERS + 1), 2 * LINE_CHARACTERS)
    return f"{entry.ref} {'tool' if entry.answers else entry.role}: {ends}"
