"""Keeps a view within a provider's limits on images and bytes, by leaving out the oldest media."""

import math
from collections.abc import Iterator
from dataclasses import replace

from midfold.context.core.calibration import MediaLimits
from midfold.context.core.layout import Layout, shown_steps
from midfold.context.core.log import Log, LogEntry
from midfold.context.planning.squeeze import LEFT_OUT
from midfold.formats.media import Media
from midfold.formats.message import Edit

# Of a limit, for media older than the newest step's. Leaving out more at once spares the cache.
LOW_MARK = 0.5


def shown_media(log: Log, layout: Layout) -> Iterator[tuple[LogEntry, int, Media]]:
    """Each with its message and its place in it, from the newest message back."""
    for step in reversed(shown_steps(log, layout)):
        for entry in reversed(step.entries):
            edit = layout.edits.get(entry.position)
            for place, media in enumerate(entry.message.media):
                if not (edit and edit.placeholder) or place in edit.kept_media:
                    yield entry, place, media


def within_media_limits(log: Log, layout: Layout, limits: MediaLimits) -> Layout:
    shown = [] if limits == MediaLimits() else list(shown_media(log, layout))
    max_images, max_size, max_file = (math.inf if limit is None else limit for limit in limits)
    used = MediaLimits.used_by([media for _, _, media in shown])
    if all(limit is None or (each or 0) <= limit for each, limit in zip(used, limits, strict=True)):
        return layout
    newest = log.step_at(shown[0][0].position).position
    kept: dict[LogEntry, list[int]] = {entry: [] for entry, _, _ in shown}
    losing = set()
    images = size = 0
    for entry, place, media in shown:
        share = 1 if entry.position >= newest else LOW_MARK
        is_too_many = media.images and images + media.images > share * max_images
        is_too_large = media.size and (
            size + media.size > share * max_size or media.size > max_file
        )
        if is_too_many or is_too_large:
            losing.add(entry)
        else:
            kept[entry].append(place)
            images, size = images + media.images, size + media.size
    edits = {
        entry.position: replace(
            layout.edits.get(entry.position, Edit()),
            placeholder=LEFT_OUT.format(ref=entry.ref),
            kept_media=tuple(kept[entry]),
        )
        for entry in losing
    }
    return replace(
        layout,
        edits={**layout.edits, **edits},
        revision=layout.revision + 1,
        folded_at=len(log.entries),
        thinking_from=max(layout.thinking_from, log.newest_reply()),
    )
