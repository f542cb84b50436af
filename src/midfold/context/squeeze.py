"""Shares a number of tokens among messages that must all stay."""

from collections.abc import Sequence
from dataclasses import replace

from midfold.context.layout import Layout, tokens_of
from midfold.context.log import Entry, Log, Step
from midfold.context.shrink import compact, shrink, shrink_arguments
from midfold.formats.message import Edit

LEAST_PIECE = 24  # tokens: enough for a few words and a ref
LEFT_OUT = "[An image or file of {ref} was left out to fit the window.]"


def squeeze(log: Log, steps: Sequence[Step], layout: Layout, tokens: int) -> Layout:
    """Shrink the largest texts in these steps, equally, until the steps fit or can shrink no more.

    Images go only if the text cannot make enough room, since they cannot be shrunk.
    """
    if tokens_of(log, steps, layout) <= tokens:
        return layout
    entries = [entry for step in steps for entry in step.entries]
    sizes = [log.count(piece) for entry in entries for piece in entry.message.pieces if piece]
    positions = {entry.position for entry in entries}
    whole = replace(layout, edits={p: e for p, e in layout.edits.items() if p not in positions})
    room = tokens - (tokens_of(log, steps, whole) - sum(sizes))
    media = sum(entry.message.media_tokens for entry in entries)
    drop_media = bool(media) and room < sum(min(size, 4 * LEAST_PIECE) for size in sizes)
    room += media if drop_media else 0
    while True:
        level = max(LEAST_PIECE, water_level(sizes, room))
        edits = {e.position: edit for e in entries if (edit := _edit(e, level, drop_media))}
        squeezed = replace(whole, edits={**whole.edits, **edits})
        excess = tokens_of(log, steps, squeezed) - tokens
        if excess <= 0 or level == LEAST_PIECE:
            return squeezed
        room = min(room, sum(sizes)) - max(excess, len(sizes), room // 20)


def compacted(log: Log, step: Step, layout: Layout) -> Layout:
    """With the step's JSON results written more tightly. Nothing is left out of them."""
    edits = dict(layout.edits)
    for entry in step.entries:
        texts = [result.text for result in entry.message.results]
        if entry.position not in edits and texts != (
            tight := [compact(t, log.count) for t in texts]
        ):
            edits[entry.position] = Edit(results=tuple(tight))
    return replace(layout, edits=edits)


def water_level(sizes: Sequence[int], room: int) -> int:
    """The largest cap on each size that keeps their sum within `room`."""
    for number, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - number)
        if size > share:
            return share
        room -= size
    return max(sizes, default=0)


def _edit(entry: Entry, level: int, drop_media: bool) -> Edit | None:
    message, count = entry.message, entry.count

    def smaller(text: str) -> str | None:
        return shrink(text, level, count, entry.ref) or "…" if count(text) > level else None

    arguments = tuple(
        shrink_arguments(call.arguments, level, count, entry.ref) or "{}"
        if count(call.arguments) > level
        else None
        for call in message.calls
    )
    results = tuple(smaller(result.text) for result in message.results)
    placeholder = LEFT_OUT.format(ref=entry.ref) if drop_media and message.media_tokens else None
    edit = Edit(smaller(message.text), arguments, results, placeholder)
    return edit if edit.text or placeholder or any(arguments + results) else None
