"""The fixed rule: the newest steps whole, and the two ends of each folded message."""

from midfold.context.policies.base import Fold, Middle

END_CHARACTERS = 100
TAIL_SHARE = 0.5


def head_tail(middle: Middle) -> Fold:
    keep, room = [], middle.room
    steps = list(middle.steps)
    while steps and room - steps[-1].tokens >= (1 - TAIL_SHARE) * middle.room:
        room -= steps[-1].tokens
        keep.append(steps.pop().position)
    lines = []
    for entry in (entry for step in reversed(steps) for entry in reversed(step.entries)):
        role = "tool" if entry.answers else entry.role
        line = f"{entry.ref} {role}: {' '.join(_ends(entry.text).split())}"
        room -= middle.count(line) + 1
        if room < 0:
            break
        lines.append(line)
    return Fold("\n".join(reversed(lines)), keep)


def _ends(text: str) -> str:
    if len(text) <= 2 * END_CHARACTERS:
        return text
    return f"{text[:END_CHARACTERS]} … {text[-END_CHARACTERS:]}"
