"""Shrinks prose and logs to their ends, their errors and their unusual lines."""

import re
from collections import Counter
from functools import cached_property
from itertools import accumulate

from midfold.context.core.failures import reads_as_error
from midfold.context.core.parsing import segments

STANDOUT_SHARE = 0.5
START_SHARE = 0.6  # of what the standouts leave; the rest goes to the end
RARE_SHARE = 0.02
_VARYING = re.compile(r"\w*\d\w*")


class TextShrinker:
    def __init__(self, text: str) -> None:
        self._text = text

    def at(self, detail: int) -> str:
        """About `detail` characters, with each gap marked."""
        kept, room = [], int(STANDOUT_SHARE * detail)
        for start, stop in self._standouts:
            if room < 40:
                break
            kept.append((start, min(stop, start + room)))
            room -= stop - start + 20
        ends = detail - sum(stop - start for start, stop in kept)
        kept += [self._start(int(START_SHARE * ends)), self._end(int((1 - START_SHARE) * ends))]
        pieces, reached = [], 0
        for start, stop in sorted(kept):
            if start > reached:
                pieces.append(self._gap(reached, start))
            pieces.append(self._text[max(start, reached) : stop])
            reached = max(reached, stop)
        return "".join(pieces)

    def _start(self, length: int) -> tuple[int, int]:
        return 0, self._text.rfind("\n", length * 3 // 4, length) + 1 or length

    def _end(self, length: int) -> tuple[int, int]:
        start = max(0, len(self._text) - length)
        return self._text.find("\n", start, start + length // 2) + 1 or start, len(self._text)

    def _gap(self, start: int, stop: int) -> str:
        lines = self._text.count("\n", start, stop)
        if lines > 1:
            return f"[… {lines:,} lines …]\n"
        return f"[… {stop - start:,} characters …]"

    @cached_property
    def _standouts(self) -> list[tuple[int, int]]:
        """One line of each kind: errors first and the rarest first, then other rare kinds."""
        lines = list(segments(self._text))
        kinds = [_VARYING.sub("#", line) for line in lines]
        counts = Counter(kinds)
        # Where all lines differ, as in prose or code, a rare one means nothing.
        rare = RARE_SHARE * len(lines) if len(counts) < len(lines) / 4 else 0
        ranked: dict[str, tuple[bool, int, int, int]] = {}
        for line, kind, stop in zip(lines, kinds, accumulate(map(len, lines)), strict=True):
            if kind not in ranked:
                ranked[kind] = (not reads_as_error(line), counts[kind], stop - len(line), stop)
        return [
            (start, stop)
            for is_plain, count, start, stop in sorted(ranked.values())
            if not is_plain or count <= rare
        ]
