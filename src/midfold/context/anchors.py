"""The steps that no policy may fold, and how they are made to fit."""

from collections.abc import Collection, Sequence

from midfold.context.layout import Layout, step_tokens, tokens_of
from midfold.context.log import Log, Step
from midfold.context.squeeze import compacted, squeeze, water_level

# Shares of the room.
BULKY_SHARE = 0.25  # when room is short, a larger step has its JSON written tightly
CROWDING_SHARE = 0.7
OVERSIZED_SHARE = 0.4  # for a step that could never be shown whole


class DoesNotFit(Exception):
    def __init__(self, needed: int) -> None:
        self.needed = needed


def anchors_of(log: Log, pins: Collection[int]) -> list[Step]:
    """The head, the pinned messages, the newest user message and the newest step."""
    request = log.newest("user")
    positions = [*pins, *([request.position] if request else [])]
    steps = {*log.head(), *map(log.step_at, positions), log.steps[-1]}
    return sorted(steps, key=lambda step: step.position)


def fitted(log: Log, anchors: Sequence[Step], layout: Layout, tokens: int, note: int) -> Layout:
    """Shrink the largest anchors until all fit, if possible beside a note of `note` tokens.

    The system prompt is never shrunk: an agent that loses part of it is another agent.
    """
    system = [step for step in anchors if step.entries[0].role == "system"]
    others = [step for step in anchors if step not in system]
    room = tokens - tokens_of(log, system, layout)
    if others and BULKY_SHARE * room < others[-1].tokens <= 3 * room:
        layout = compacted(log, others[-1], layout)
    sizes = [step_tokens(log, step, layout) for step in others]
    level = water_level(sizes, room - min(note, room // 2))
    for step, size in zip(others, sizes, strict=True):
        # A first request that fills the room would force a fold at every later step.
        is_crowding = (
            note and step is others[0] and step is not others[-1] and size > CROWDING_SHARE * room
        )
        share = min(level, int(OVERSIZED_SHARE * room)) if size > room or is_crowding else level
        layout = squeeze(log, [step], layout, share)
    layout = squeeze(log, others, layout, room)
    if (needed := tokens_of(log, anchors, layout)) > tokens:
        raise DoesNotFit(needed)
    return layout
