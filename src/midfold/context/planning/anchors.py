"""The steps that no policy may fold, and how they are made to fit."""

from collections.abc import Collection, Sequence

from midfold.context.core.layout import Layout, step_tokens, tokens_of
from midfold.context.core.log import Log, Step
from midfold.context.planning.squeeze import compacted, squeeze, water_level
from midfold.context.planning.states import in_force, instructions

# Shares of the room.
BULKY_SHARE = 0.25  # when room is short, a larger step has its JSON written tightly
CROWDING_SHARE = 0.7
OVERSIZED_SHARE = 0.4  # for a step that could never be shown whole
INSTRUCTIONS_SHARE = 0.5

MAX_OPEN_CALLS = 8


class DoesNotFit(Exception):
    def __init__(self, needed: int) -> None:
        self.needed = needed


def anchors_of(log: Log, pins: Collection[int], tokens: int) -> list[Step]:
    """The head, the pins, the newest request, user message and step, and the state in force.

    The newest step brings the calls that it answers or is a part of. System messages in
    mid-conversation get a share of what the rest leaves of `tokens`.
    """
    last = next((step for step in reversed(log.steps) if not _is_system(step)), log.steps[-1])
    entries = (log.newest("user"), log.newest_request(), *in_force(log))
    calls = last.carried[-MAX_OPEN_CALLS:]
    positions = [*pins, *(each.position for each in (*entries, *calls) if each)]
    steps = {*log.head(), *map(log.step_at, positions), last, log.steps[-1]}
    fixed = sum(step.tokens for step in steps if _is_system(step))
    kept = instructions(log, int(INSTRUCTIONS_SHARE * (tokens - fixed)))
    steps.update(log.step_at(entry.position) for entry in kept)
    return sorted(steps, key=lambda step: step.position)


def newest_calls(log: Log, tools: Collection[str]) -> set[int]:
    """The position of each of these tools' newest call."""
    found: dict[str, int] = {}
    for entry in reversed(log.entries):
        if len(found) == len(tools):
            break
        for call in entry.message.calls:
            if call.name in tools:
                found.setdefault(call.name, entry.position)
    return set(found.values())


def fitted(log: Log, anchors: Sequence[Step], layout: Layout, tokens: int, note: int) -> Layout:
    """Shrink the largest anchors until all fit, if possible beside a note of `note` tokens.

    The system prompt is never shrunk: an agent that loses part of it is another agent.
    """
    system = [step for step in anchors if _is_system(step)]
    others = [step for step in anchors if not _is_system(step)]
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


def _is_system(step: Step) -> bool:
    return step.entries[0].role == "system"
