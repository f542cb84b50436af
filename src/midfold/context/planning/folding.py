"""Makes one fold: sets the anchors aside, asks the policy about the rest, and enforces the room."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from midfold.context.core import notes
from midfold.context.core.layout import (
    Insert,
    Layout,
    cited,
    insert_tokens,
    shown_steps,
    shown_text,
    size,
    step_tokens,
    tokens_of,
)
from midfold.context.core.log import Log, Step
from midfold.context.planning.anchors import DoesNotFit, anchors_of, fitted
from midfold.context.planning.squeeze import squeeze
from midfold.context.policies.base import Fold, Middle, Policy
from midfold.formats.tokens import MESSAGE_TOKENS
from midfold.text.lines import most_that_fit

# Shares of the room beside the head, and tokens. Chosen with `benchmarks/peers.py`.
LOW_MARK = 0.39  # what a fold spends on its note and on the steps that it keeps
NOTES_SHARE = 0.6  # earlier notes stay, and stay cached, until they pass this; then they merge
FURTHER_SHARE = 0.25  # of the low mark, for a fold that leaves the earlier notes in place
USEFUL_NOTE = 650  # in a small window, the shares alone would leave too little
MIN_NOTE = 80
RECALLED_SHARE = 0.1
RECALLED_TOKENS = (160, 800)


@dataclass(frozen=True)
class Budget:
    """What one view may take, and what it must hold."""

    tokens: int  # for the messages, by the engine's own count
    declared: int  # as the caller gave it
    credit: int = 0  # how far that count is known to be too high, until the next fold
    pins: Collection[int] = ()
    parameters: Collection[str] = ()


def fold(log: Log, old: Layout, budget: Budget, policy: Policy) -> Layout:
    try:
        anchors = anchors_of(log, budget.pins, budget.tokens)
        base = _only_anchors(log, anchors, old, budget)
    except DoesNotFit:
        anchors = anchors_of(log, budget.pins, 0)
        base = _only_anchors(log, anchors, old, budget)
    anchored = set(anchors)
    middle = [step for step in log.steps if step not in anchored]
    if not middle:
        return base
    room = room_beside_head(log, base, budget)
    free = budget.tokens - size(log, base) - reserve(log, base, budget)
    spend = min(free, max(USEFUL_NOTE, int(LOW_MARK * room)))
    for_notes = max(USEFUL_NOTE, int(NOTES_SHARE * room))
    earlier = old.inserted("notes")
    noted = sum(insert_tokens(log, note) for note in earlier)
    fresh = [step for step in shown_steps(log, old) if step not in anchored]
    if fresh and noted <= min(for_notes, free - MIN_NOTE) and _notes_stay_cached(old, base):
        further = replace(base, inserts=earlier + base.inserts, reasons=old.reasons)
        extra = min(free - noted, max(spend - noted, int(FURTHER_SHARE * spend)))
        gone = [step for step in middle if old.is_folded(step)]
        asked = _middle(log, further, budget, fresh, extra)
        asked = replace(asked, earlier=gone, quoted=cited(earlier))
        if not (choice := _ask(policy, asked)).rewrite or not gone:
            return _applied(log, further, fresh, choice, budget.tokens)
    asked = replace(_middle(log, base, budget, middle, spend), noted=cited(earlier))
    return _applied(log, base, middle, _ask(policy, asked), budget.tokens)


def _middle(log: Log, base: Layout, budget: Budget, steps: Sequence[Step], spend: int) -> Middle:
    room = max(0, spend - _frame_tokens(log, base, steps))
    shown = shown_text(log, base)
    return Middle(steps, room, log.count, log.entries, shown, parameters=budget.parameters)


def _ask(policy: Policy, middle: Middle) -> Fold:
    if not isinstance(choice := policy(middle), Fold):
        raise TypeError(f"A policy must return a Fold, not {type(choice).__name__}.")
    return choice


def _applied(log: Log, base: Layout, steps: Sequence[Step], choice: Fold, tokens: int) -> Layout:
    layout = _with_kept_steps(log, base, steps, choice, tokens)
    return _with_notes(log, layout, steps, choice, tokens)


def reserve(log: Log, layout: Layout, budget: Budget) -> int:
    """The tokens kept free at a new request, for the passages that it brings back."""
    if not log.entries[-1].is_request or layout.retrieved_at == len(log.entries):
        return 0
    return recalled_room(room_beside_head(log, layout, budget))


def recalled_room(room: int) -> int:
    least, most = RECALLED_TOKENS
    return min(most, room // 4, max(least, int(RECALLED_SHARE * room)))


def room_beside_head(log: Log, layout: Layout, budget: Budget) -> int:
    return budget.tokens - tokens_of(log, log.head(), layout)


def _only_anchors(log: Log, anchors: Sequence[Step], old: Layout, budget: Budget) -> Layout:
    note = USEFUL_NOTE if len(anchors) < len(log.steps) else 0
    layout = Layout(
        cut=anchors[-1].position,
        kept=tuple(step.position for step in anchors[:-1]),
        budget=budget.declared,
        revision=old.revision + 1,
        folded_at=len(log.entries),
        thinking_from=max(old.thinking_from, log.newest_reply()),
    )
    layout = fitted(log, anchors, layout, budget.tokens, note)
    # What the newest request brought back stays for as long as that request is being answered.
    request = log.newest_request()
    if request and request.position < old.retrieved_at:
        excerpts = tuple(i for i in old.inserted("recalled") if i.before == request.position)
        if size(log, replace(layout, inserts=excerpts)) > budget.tokens - note:
            excerpts = ()
        layout = replace(layout, inserts=excerpts, retrieved_at=old.retrieved_at)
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
        cost = step_tokens(log, step, tried)
        if step.carried != step.open:  # It may bring back the other end of a call with it.
            without = size(log, replace(layout, kept=tuple(kept)))
            cost = size(log, replace(tried, kept=(*kept, step.position))) - without
        if cost <= free:
            layout, free = tried, free - cost
            kept.append(step.position)
    return replace(layout, kept=tuple(sorted(kept)), reasons={**layout.reasons, **choice.reasons})


def _with_notes(
    log: Log, layout: Layout, middle: Sequence[Step], choice: Fold, tokens: int
) -> Layout:
    kept = set(layout.kept)
    folded = [step for step in middle if step.position not in kept]
    lines = notes.parse(choice.note) if isinstance(choice.note, str) else choice.note
    # What came before the newest request is noted before it, so the user's words stay in order.
    request = log.newest_request()
    split = request.position if request else 0
    early = [step for step in folded if step.position < split]
    late = folded[len(early) :]
    leading = (
        [*takewhile(lambda line: not late or (line.position or split) < split, lines)]
        if early
        else []
    )
    for steps, some in ((early, leading), (late, lines[len(leading) :])):
        if steps:
            earlier = layout.inserted("notes")
            before = max([steps[-1].position + 1, *(insert.before for insert in earlier)])
            note = Insert(before, "notes", notes.heading(steps, not earlier), tuple(some))
            layout = _with_insert(log, layout, note, tokens)
    if choice.state:
        ends = [step.entries[-1].position + 1 for step in folded or middle]
        before = max([*ends, *(insert.before for insert in layout.inserted("notes"))])
        state = Insert(before, "state", notes.STATE_HEADING, tuple(choice.state))
        layout = _with_insert(log, layout, state, tokens)
    return layout


def _with_insert(log: Log, layout: Layout, insert: Insert, tokens: int) -> Layout:
    """With as many of its lines as fit. Old words of the user's go before the later ones."""
    free = tokens - size(log, layout)

    def shortened(length: int) -> Insert:
        lines = insert.lines
        return replace(
            insert, lines=lines[:length] if insert.kind == "state" else lines[len(lines) - length :]
        )

    length = most_that_fit(lambda n: insert_tokens(log, shortened(n)), len(insert.lines), free)
    if insert_tokens(log, fitting := shortened(length)) > free:
        return layout
    return replace(layout, inserts=(*layout.inserts, fitting))
