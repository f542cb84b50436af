"""Makes one fold: sets the anchors aside, asks the policy about the rest, and enforces the room."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from midfold.context import notes
from midfold.context.anchors import anchors_of, fitted
from midfold.context.layout import (
    Insert,
    Layout,
    insert_tokens,
    shown_steps,
    shown_text,
    size,
    step_tokens,
    tokens_of,
)
from midfold.context.log import Log, Step
from midfold.context.policies.base import Fold, Middle, Policy
from midfold.context.shrink import longest_start
from midfold.context.squeeze import squeeze
from midfold.context.tokens import MESSAGE_TOKENS

# Shares of the room beside the head, and tokens. Chosen with `benchmarks/peers.py`.
LOW_MARK = 0.35  # what a fold spends on its note and on the steps that it keeps
NOTES_SHARE = 0.6  # earlier notes stay, and stay cached, until they pass this; then they merge
FURTHER_SHARE = 0.25  # of the low mark, for a fold that leaves the earlier notes in place
USEFUL_NOTE = 600  # in a small window, the shares alone would leave too little
LEAST_NOTE = 80
RECALLED_SHARE = 0.1
RECALLED_TOKENS = (160, 800)


@dataclass(frozen=True)
class Limits:
    tokens: int  # for the messages, by the engine's own count
    budget: int  # as the caller gave it
    credit: int = 0  # how far that count is known to be too high, until the next fold
    pins: Collection[int] = ()
    parameters: Collection[str] = ()


def fold(log: Log, old: Layout, limits: Limits, policy: Policy) -> Layout:
    anchors = anchors_of(log, limits.pins)
    anchored = set(anchors)
    middle = [step for step in log.steps if step not in anchored]
    base = _only_anchors(log, anchors, old, limits, USEFUL_NOTE if middle else 0)
    if not middle:
        return base
    room = room_beside_head(log, base, limits)
    free = limits.tokens - size(log, base) - reserve(log, base, limits)
    spend = min(free, max(USEFUL_NOTE, int(LOW_MARK * room)))
    for_notes = max(USEFUL_NOTE, int(NOTES_SHARE * room))
    earlier = old.inserted("notes")
    noted = sum(insert_tokens(log, note) for note in earlier)
    fresh = [step for step in shown_steps(log, old) if step not in anchored]
    if fresh and noted <= min(for_notes, free - LEAST_NOTE) and _notes_stay_cached(old, base):
        base = replace(base, inserts=earlier + base.inserts, reasons=old.reasons)
        spend = min(free - noted, max(spend - noted, int(FURTHER_SHARE * spend)))
        middle, earlier = fresh, ()
    question = Middle(
        steps=middle,
        room=max(0, spend - _frame_tokens(log, base, middle)),
        count=log.count,
        history=log.entries,
        shown=shown_text(log, base),
        noted=notes.cited(note.text for note in earlier),
        parameters=limits.parameters,
    )
    choice = policy(question)
    if not isinstance(choice, Fold):
        raise TypeError(f"A policy must return a Fold, not {type(choice).__name__}.")
    layout = _with_kept_steps(log, base, middle, choice, limits.tokens)
    return _with_note(log, layout, middle, choice.note, limits.tokens)


def reserve(log: Log, layout: Layout, limits: Limits) -> int:
    """The tokens kept free at a new request, for the passages that it brings back."""
    if not log.entries[-1].is_request or layout.served == len(log.entries):
        return 0
    return recalled_room(room_beside_head(log, layout, limits))


def recalled_room(room: int) -> int:
    least, most = RECALLED_TOKENS
    return min(most, room // 4, max(least, int(RECALLED_SHARE * room)))


def room_beside_head(log: Log, layout: Layout, limits: Limits) -> int:
    return limits.tokens - tokens_of(log, log.head(), layout)


def _only_anchors(
    log: Log, anchors: Sequence[Step], old: Layout, limits: Limits, note: int
) -> Layout:
    layout = Layout(
        cut=anchors[-1].position,
        kept=tuple(step.position for step in anchors[:-1]),
        budget=limits.budget,
        revision=old.revision + 1,
        folded_at=len(log.entries),
        thinking_from=max(old.thinking_from, log.newest_reply()),
    )
    layout = fitted(log, anchors, layout, limits.tokens, note)
    # What the newest request brought back stays for as long as that request is being answered.
    request = log.newest("user")
    if request and request.position < old.served:
        excerpts = tuple(i for i in old.inserted("recalled") if i.before == request.position)
        if size(log, replace(layout, inserts=excerpts)) > limits.tokens - note:
            excerpts = ()
        layout = replace(layout, inserts=excerpts, served=old.served)
    return layout


def _notes_stay_cached(old: Layout, new: Layout) -> bool:
    """Keeping the earlier notes gains nothing unless all that precedes them stays too."""
    first = min((note.before for note in old.inserted("notes")), default=None)
    return first is not None and {p for p in old.kept if p < first} <= set(new.kept)


def _frame_tokens(log: Log, layout: Layout, steps: Sequence[Step]) -> int:
    return MESSAGE_TOKENS + log.count(notes.heading(steps, not layout.inserted("notes"))) + 1


def _with_kept_steps(
    log: Log, layout: Layout, middle: Sequence[Step], choice: Fold, tokens: int
) -> Layout:
    free = tokens - size(log, layout) - _frame_tokens(log, layout, middle)
    wanted, kept = {*choice.keep, *choice.shrink}, list(layout.kept)
    for step in reversed([step for step in middle if step.position in wanted]):
        limit = choice.shrink.get(step.position)
        tried = layout if limit is None else squeeze(log, [step], layout, limit)
        if (cost := step_tokens(log, step, tried)) <= free:
            layout, free = tried, free - cost
            kept.append(step.position)
    return replace(layout, kept=tuple(sorted(kept)), reasons={**layout.reasons, **choice.reasons})


def _with_note(log: Log, layout: Layout, middle: Sequence[Step], note: str, tokens: int) -> Layout:
    kept, earlier = set(layout.kept), layout.inserted("notes")
    folded = [step for step in middle if step.position not in kept]
    if not folded:
        return layout
    text = f"{notes.heading(folded, not earlier)}\n{note}".rstrip()
    free = tokens - size(log, layout) - MESSAGE_TOKENS
    if log.count(text) > free:
        text = longest_start(text + "\n", free, log.count).rpartition("\n")[0]
    if not text or log.count(text) > free:
        return layout
    before = max([folded[-1].position + 1, *(insert.before for insert in earlier)])
    return replace(layout, inserts=(*layout.inserts, Insert(before, text, "notes")))
