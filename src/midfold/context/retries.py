"""What a conversation learns when a provider refuses a view."""

from dataclasses import replace

from midfold.context.core.calibration import MediaLimits
from midfold.context.core.log import Log
from midfold.context.journal import Journal
from midfold.context.planning.media_limits import shown_media
from midfold.formats.overflow import Overflow, parse_overflow, refuses_thinking

MAX_RETRIES = 3
# Of the media that was refused, at each retry, when the error gives no figure that helps.
MEDIA_SHARES = (0.6, 0.3, 0.1)
BYTES_PER_TOKEN = 5


class Retries:
    """Counts the refusals of one step. What they teach is stored once a request succeeds."""

    def __init__(self, journal: Journal, log: Log) -> None:
        self._journal, self._log = journal, log
        self._count = 0
        self._before = journal.calibration

    def reset(self) -> None:
        self._count = 0

    def give_up(self) -> None:
        """A ceiling that did not help must not outlive this step."""
        if self._count:
            self._journal.calibration = self._before

    def after(self, error: BaseException | str, counted: int, budget: int) -> bool:
        """Whether to try again. `counted` is of the view that was refused."""
        journal, overflow = self._journal, parse_overflow(error)
        if not (overflow or refuses_thinking(error)):
            return False
        if self._count == MAX_RETRIES:
            self.give_up()
            return False
        calibration = journal.calibration
        if not overflow:
            calibration = replace(calibration, refuses_stale_thinking=True)
            journal.record(replace(journal.layout, thinking_from=len(self._log.entries)))
        elif overflow.unit == "tokens":
            calibration = calibration.tightened(counted, budget, overflow)
        elif limits := self._media_limits(overflow, counted):
            calibration = replace(calibration, media_limits=limits)
        elif overflow.unit == "file bytes":
            return False
        else:  # It is the text that is too much, or stand-ins for media: only a fold helps.
            calibration = calibration.tightened(counted, budget, Overflow(None, None))
        if not self._count:
            self._before = journal.calibration
        self._count += 1
        journal.calibration = calibration
        return True

    def _media_limits(self, overflow: Overflow, counted: int) -> MediaLimits | None:
        """Limits that the refused view breaks. None if leaving out media would not help."""
        media = [each for _, _, each in shown_media(self._log, self._journal.layout)]
        used, limits = MediaLimits.used_by(media), self._journal.calibration.media_limits
        text_size = BYTES_PER_TOKEN * (counted - sum(each.tokens for each in media))

        def below(refused: int, stated: int | None) -> int:
            is_of_use = stated and 0 < stated < refused
            return stated if stated and is_of_use else int(MEDIA_SHARES[self._count] * refused)

        if overflow.unit == "images" and used.images:
            if limits.images and limits.images == overflow.limit:
                return None
            return limits._replace(images=below(used.images, overflow.limit))
        if overflow.unit == "file bytes" and used.file_size:
            return limits._replace(file_size=below(used.file_size, overflow.limit))
        if overflow.unit == "bytes" and used.size and used.size > text_size:
            stated = overflow.limit and overflow.limit - text_size
            return limits._replace(size=below(used.size, stated))
        return None
