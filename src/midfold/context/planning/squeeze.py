"""Shares a number of tokens among messages that must all stay."""

from collections.abc import Sequence
from dataclasses import replace

from midfold.context.core.layout import Layout, tokens_of
from midfold.context.core.log import Log, LogEntry, Step
from midfold.context.shrink import compact, shrink, shrink_arguments
from midfold.formats.message import Edit

MIN_PIECE = 24  # tokens: enough for a few words and a ref
LEFT_OUT = "[An image or file of {ref} was left out to fit the window.]"

KeptMedia = dict[int, tuple[int, ...]]


def squeeze(log: Log, steps: Sequence[Step], layout: Layout, tokens: int) -> Layout:
    """Shrink the largest texts in these steps, equally, until the steps fit or can shrink no more.

    Images go only if the text cannot make enough room, since they cannot be shrunk.
    """
    if tokens_of(log, steps, layout) <= tokens:
        return layout
    entries = [entry for step in steps for entry in step.entries]
    sizes = _sizes(entries)
    positions = {entry.position for entry in entries}
    whole = replace(layout, edits={p: e for p, e in layout.edits.items() if p not in positions})
    room = tokens - (tokens_of(log, steps, whole) - sum(sizes))
    media = sum(entry.message.media_tokens for entry in entries)
    spare = room + media - sum(min(size, 4 * MIN_PIECE) for size in sizes)
    # A placeholder takes room too, so if some of the media is still too much, all of it goes.
    for for_media in dict.fromkeys([media if spare >= media else spare - 2 * MIN_PIECE, 0]):
        kept, left_out = _media_within(entries, for_media)
        squeezed = _with_texts_shrunk(log, steps, whole, tokens, room + left_out, kept)
        if tokens_of(log, steps, squeezed) <= tokens:
            break
    return squeezed


def _media_within(entries: Sequence[LogEntry], tokens: int) -> tuple[KeptMedia, int]:
    """The media that stays of each message that loses some, and the tokens that this frees."""
    kept: KeptMedia = {}
    freed = 0
    for entry in reversed(entries):
        places = []
        for place, media in enumerate(entry.message.media):
            if media.tokens <= tokens:
                places.append(place)
                tokens -= media.tokens
            else:
                freed += media.tokens
        if len(places) < len(entry.message.media):
            kept[entry.position] = tuple(places)
    return kept, freed


def _with_texts_shrunk(
    log: Log, steps: Sequence[Step], whole: Layout, tokens: int, room: int, kept: KeptMedia
) -> Layout:
    entries = [entry for step in steps for entry in step.entries]
    sizes = _sizes(entries)
    while True:
        level = max(MIN_PIECE, water_level(sizes, room))
        edits = {e.position: edit for e in entries if (edit := _edit(e, level, kept))}
        squeezed = replace(whole, edits={**whole.edits, **edits})
        excess = tokens_of(log, steps, squeezed) - tokens
        if excess <= 0 or level == MIN_PIECE:
            return squeezed
        room = min(room, sum(sizes)) - max(excess, len(sizes), room // 20)


def _sizes(entries: Sequence[LogEntry]) -> list[int]:
    return [entry.count(piece) for entry in entries for piece in entry.message.pieces if piece]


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


def _edit(entry: LogEntry, level: int, kept: KeptMedia) -> Edit | None:
    message, count = entry.message, entry.count
    if entry.role == "system":
        return None

    def smaller(text: str) -> str | None:
        return shrink(text, level, count, entry.ref) or "…" if count(text) > level else None

    arguments = tuple(
        shrink_arguments(call.arguments, level, count, entry.ref)
        if count(call.arguments) > level
        else None
        for call in message.calls
    )
    results = tuple(smaller(result.text) for result in message.results)
    placeholder = LEFT_OUT.format(ref=entry.ref) if entry.position in kept else None
    edit = Edit(
        smaller(message.text), arguments, results, placeholder, kept.get(entry.position, ())
    )
    return edit if edit.text or placeholder or any(arguments + results) else None
