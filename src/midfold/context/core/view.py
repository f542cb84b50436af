"""What to send to the model, and an account of how it came to be."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, Literal

from midfold.context.core.calibration import Calibration
from midfold.context.core.layout import Layout, cited, render
from midfold.context.core.log import Log, LogEntry, plain
from midfold.formats.cache_marks import has_mark

Action = Literal["whole", "shrunk", "noted", "folded"]

MAX_CACHE_MARKS = 3  # Providers take four, and one is left for the system prompt.


@dataclass(frozen=True)
class Decision:
    """What was done with one message of the history."""

    ref: str
    role: str
    action: Action
    tokens: int  # what it costs in the view
    full_tokens: int
    reason: str


class View:
    """`messages` is what to send. A message that is kept whole is the caller's own object."""

    def __init__(
        self,
        log: Log,
        layout: Layout,
        calibration: Calibration,
        budget: int,
        fixed_tokens: int,
        pins: Collection[int],
    ) -> None:
        self._shown = render(log, layout)
        self._format = log.format
        self._entries = tuple(log.entries)
        self._whole = {
            s.source
            for s in self._shown
            if s.source is not None and s.message is log.messages[s.source]
        }
        self._head = {entry.position for step in log.head() for entry in step.entries}
        self._layout, self._calibration = layout, calibration
        self._fixed_tokens, self._pins = fixed_tokens, pins
        count = fixed_tokens + sum(shown.tokens for shown in self._shown)
        self.messages: list[Any] = [shown.message for shown in self._shown]
        self.tokens: int = calibration.corrected(count, layout.revision)
        self.budget = budget

    def __repr__(self) -> str:
        shown = f"{len(self.messages)} messages for {len(self._entries)}"
        return f"<View: {shown}, {self.tokens} of {self.budget} tokens>"

    @property
    def sources(self) -> tuple[int | None, ...]:
        """For each message, its position in the history, or None if the engine wrote it."""
        return tuple(shown.source for shown in self._shown)

    @property
    def cache_points(self) -> tuple[int, ...]:
        """The indexes of the messages that outlast a fold: the head's last, and the newest note."""
        head = [n for n, shown in enumerate(self._shown) if shown.source in self._head]
        notes = [n for n, shown in enumerate(self._shown) if shown.kind == "notes"]
        return tuple(sorted({*head[-1:], *notes[-1:]}))

    def with_cache_marks(self) -> list[Any]:
        """`messages`, marked so that the provider caches them, and what outlasts the next fold."""
        messages = list(self.messages)
        room = MAX_CACHE_MARKS - sum(map(has_mark, messages))
        marked: dict[int, Any] = {}
        for point in (len(messages) - 1, *self.cache_points[::-1])[: max(0, room)]:
            # Not every message takes a mark, so look back for the nearest that does.
            for index in range(point, max(point - 3, -1), -1):
                if copy := self._format.with_cache_mark(plain(messages[index])):
                    marked[index] = copy
                    break
        return [marked.get(index, message) for index, message in enumerate(messages)]

    @cached_property
    def history_tokens(self) -> int:
        """What the request would have cost with the whole history in it."""
        if len(self._whole) == len(self._entries) == len(self._shown):
            return self.tokens
        count = self._fixed_tokens + sum(entry.tokens for entry in self._entries)
        return self._calibration.corrected(count, self._layout.revision)

    @cached_property
    def parts(self) -> Mapping[str, int]:
        """The tokens of the tools, head, notes, recalled text and tail. They add up to `tokens`."""
        counts = Counter(tools=self._fixed_tokens, head=0, notes=0, recalled=0, tail=0)
        for shown in self._shown:
            place = "head" if shown.source in self._head else "tail"
            counts[{"history": place, "state": "notes"}.get(shown.kind, shown.kind)] += shown.tokens
        parts = {
            name: count * self.tokens // max(1, counts.total()) for name, count in counts.items()
        }
        parts[counts.most_common(1)[0][0]] += self.tokens - sum(parts.values())
        return parts

    @cached_property
    def decisions(self) -> tuple[Decision, ...]:
        """One for each message of the history. Their tokens are the counter's own, uncorrected."""
        costs = {shown.source: shown.tokens for shown in self._shown}
        lines: dict[int | None, str] = defaultdict(str)
        for insert in self._layout.inserts:
            for line in insert.lines:
                lines[line.position] += line.text
        return tuple(self._decision(entry, costs, lines) for entry in self._entries)

    def explain(self) -> str:
        parts = ", ".join(f"{name} {tokens:,}" for name, tokens in self.parts.items() if tokens)
        lines = [
            f"{self.tokens:,} of {self.budget:,} tokens ({parts}); "
            f"the whole history is {self.history_tokens:,}"
        ]
        for _, group in groupby(self.decisions, lambda d: d.action == "folded" or d.ref):
            first, *rest = run = list(group)
            refs = f"{first.ref}-{rest[-1].ref}" if rest else f"{first.ref} {first.role}"
            cost = f"{sum(d.tokens for d in run):,} of {sum(d.full_tokens for d in run):,}"
            lines.append(f"{refs:<16}{first.action:<7}{cost:>16}  {first.reason}")
        return "\n".join(lines)

    def _decision(
        self, entry: LogEntry, costs: Mapping[int | None, int], lines: Mapping[int | None, str]
    ) -> Decision:
        position, action = entry.position, self._action(entry.position, costs, lines)
        tokens = costs.get(position, 0) + (entry.count(lines[position]) if position in lines else 0)
        reason = self._reason(position, action)
        return Decision(entry.ref, entry.role, action, tokens, entry.tokens, reason)

    def _action(
        self, position: int, costs: Collection[int | None], lines: Collection[int | None]
    ) -> Action:
        if position in costs:
            return "whole" if position in self._whole else "shrunk"
        return "noted" if position in lines else "folded"

    def _reason(self, position: int, action: Action) -> str:
        layout = self._layout
        if action == "folded":
            return "worth less than what stayed; recall reads it"
        if action == "noted":
            is_recalled = position in cited(layout.inserted("recalled"))
            if position in cited(layout.inserted("state")):
                return "part of the working state"
            return (
                "relevant to a request"
                if is_recalled
                else layout.reasons.get(position, "by policy")
            )
        if action == "shrunk" and position not in layout.edits:
            return "altered to meet the provider's rules"
        if position in self._head:
            place = "the head"
        elif position in self._pins:
            place = "pinned"
        elif position < layout.cut and self._entries[position].message.state:
            place = "it holds for later turns"
        elif position >= layout.cut:
            place = "since the last fold" if layout.cut else "the history fits"
        else:
            place = layout.reasons.get(position, "kept at the last fold")
        return place if action == "whole" else f"{place}, but too large to show whole"
