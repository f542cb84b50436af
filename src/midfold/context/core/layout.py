"""Where each message stands, and how that turns a log into the messages to send."""

import json
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from midfold.context.core.links import Link
from midfold.context.core.log import Log, LogEntry, Step
from midfold.context.core.notes import NoteLine
from midfold.formats.message import Edit, user_message
from midfold.formats.parts import without_citations
from midfold.formats.tokens import MESSAGE_TOKENS, message_tokens

MAX_COUNTED = 4  # forms of one step whose tokens are remembered


@dataclass(frozen=True)
class Insert:
    """Text that the engine adds, as a user message ahead of the message at `before`."""

    before: int
    kind: Literal["notes", "state", "recalled"]
    heading: str
    lines: tuple[NoteLine, ...] = ()

    @cached_property
    def text(self) -> str:
        return "\n".join(filter(None, (self.heading, *(line.text for line in self.lines))))


@dataclass(frozen=True)
class Layout:
    """All that the engine has decided so far. Messages that come later are shown whole."""

    cut: int = 0  # the steps before this position are folded,
    kept: tuple[int, ...] = ()  # except the ones that start at these
    edits: Mapping[int, Edit] = field(default_factory=dict)
    inserts: tuple[Insert, ...] = ()
    reasons: Mapping[int, str] = field(default_factory=dict)
    budget: int = 0  # the one that it was made for
    revision: int = 0  # counts the changes that were more than additions
    folded_at: int = 0  # the history's length at the last fold
    retrieved_at: int = 0  # the history's length when a request last had its excerpts looked up
    # Providers bind a thinking block to all that precedes it, so a fold voids those before it.
    thinking_from: int = 0

    def is_folded(self, step: Step) -> bool:
        return step.position < self.cut and step.position not in self.kept

    def leaves_out_before(self, position: int) -> bool:
        """Whether a source that the message at this position cites may be out of the view."""
        return bool(self.cut) or any(e.placeholder for p, e in self.edits.items() if p < position)

    def inserted(self, kind: str) -> tuple[Insert, ...]:
        return tuple(insert for insert in self.inserts if insert.kind == kind)

    def to_json(self) -> str:
        """Memories are stored by their ids alone, so that no layout outlives what it quotes."""
        inserts = [
            {
                "before": insert.before,
                "kind": insert.kind,
                "heading": insert.heading,
                "lines": [
                    each._replace(text="") if each.memory_id else each for each in insert.lines
                ],
            }
            for insert in self.inserts
        ]
        return json.dumps(vars(self) | {"inserts": inserts}, default=asdict)

    @classmethod
    def from_json(cls, text: str) -> "Layout":
        data = json.loads(text)
        data["kept"] = tuple(data["kept"])
        data["inserts"] = tuple(
            Insert(**insert | {"lines": tuple(NoteLine(*line) for line in insert["lines"])})
            for insert in data["inserts"]
        )
        data["reasons"] = {int(position): reason for position, reason in data["reasons"].items()}
        lists = ("arguments", "results", "kept_media")
        data["edits"] = {
            int(position): Edit(**edit | {key: tuple(edit.get(key, ())) for key in lists})
            for position, edit in data["edits"].items()
        }
        return cls(**data)


def cited(inserts: Iterable[Insert]) -> set[int]:
    return {line.position for each in inserts for line in each.lines if line.position is not None}


class Shown(NamedTuple):
    source: int | None
    message: Any
    tokens: int
    kind: str = "history"


def shown_steps(log: Log, layout: Layout) -> list[Step]:
    return [*map(log.step_at, layout.kept), *log.steps[log.step_number(layout.cut) :]]


def render(log: Log, layout: Layout) -> list[Shown]:
    steps, shown = shown_steps(log, layout), []
    ahead: dict[int, list[Insert]] = {}
    for insert in sorted(layout.inserts, key=lambda insert: insert.before):
        ahead.setdefault(_place(log, layout, steps, insert.before), []).append(insert)
    for number, step in enumerate(steps):
        for insert in ahead.get(number, ()):
            tokens = insert_tokens(log, insert)
            shown.append(Shown(None, user_message(insert.text), tokens, insert.kind))
        shown += render_step(log, step, layout)
    if log.format.system_follows_user and layout.cut:
        return _with_system_messages_placed(log, shown)
    return shown


def _place(log: Log, layout: Layout, steps: Sequence[Step], before: int) -> int:
    """The step that an insert precedes. No words may come between a server's call and result."""
    while (number := bisect_left(steps, before, key=lambda step: step.position)) < len(steps):
        open = (link for link in steps[number].carried if link.call.is_server)
        if not (link := next((link for link in open if _holds(log, link, layout)), None)):
            break
        before = log.step_at(link.position).position
    return number


def _with_system_messages_placed(log: Log, shown: Sequence[Shown]) -> list[Shown]:
    """A system message whose neighbours were folded moves on to the end of the next user turn."""
    placed: list[Shown] = []
    moving: list[Shown] = []
    after_user, start = 0, log.prompt_length
    for each in shown:
        role = "user" if each.source is None else log.entries[each.source].role
        if role == "system" and (each.source or 0) >= start:
            moving.append(each)
            continue
        if role != "assistant":
            after_user = len(placed) + 1
        elif placed and after_user == len(placed):
            placed += moving
            moving, after_user = [], len(placed)
        placed.append(each)
    placed[after_user:after_user] = moving
    return placed


def render_step(log: Log, step: Step, layout: Layout) -> list[Shown]:
    if _is_untouched(log, step, layout):
        return [Shown(e.position, log.messages[e.position], e.tokens) for e in step.entries]
    originals = [log.raw(entry.position) for entry in step.entries]
    raws = []
    for entry, raw in zip(step.entries, originals, strict=True):
        edit, loses_citations, loses_thinking = _changes(entry, layout)
        raw = log.format.rewrite(raw, edit) if edit else raw
        raw = without_citations(raw) if loses_citations else raw
        raws.append(log.format.without_thinking(raw) if loses_thinking else raw)
    shown = []
    linked = [link.call.id for link in step.links if _holds(log, link, layout)]
    needs_mending = step.needs_mending or len(linked) < len(step.links)
    for index, raw in log.format.mend(raws, linked) if needs_mending else enumerate(raws):
        source = None if index is None else step.position + index
        if source is not None and raw == originals[source - step.position]:
            shown.append(Shown(source, log.messages[source], log.entries[source].tokens))
        else:
            shown.append(Shown(source, raw, message_tokens(log.format.read(raw), log.count)))
    return shown


def step_tokens(log: Log, step: Step, layout: Layout) -> int:
    if _is_untouched(log, step, layout):
        return step.tokens
    form = (
        *(_changes(entry, layout) for entry in step.entries),
        *(_holds(log, link, layout) for link in step.links),
    )
    if form not in step.counted:
        if len(step.counted) == MAX_COUNTED:
            step.counted.clear()
        step.counted[form] = sum(shown.tokens for shown in render_step(log, step, layout))
    return step.counted[form]


def tokens_of(log: Log, steps: Iterable[Step], layout: Layout) -> int:
    return sum(step_tokens(log, step, layout) for step in steps)


def shown_text(log: Log, layout: Layout) -> str:
    return "\n".join(
        log.entries[shown.source].text
        if shown.source is not None and shown.message is log.messages[shown.source]
        else log.format.read(shown.message).full_text
        for shown in render(log, layout)
    )


def insert_tokens(log: Log, insert: Insert) -> int:
    return MESSAGE_TOKENS + log.count(insert.text)


def size(log: Log, layout: Layout, stop_over: float = float("inf")) -> int:
    """The view's tokens. Counting stops once over `stop_over`, so a long history costs little."""
    total = sum(insert_tokens(log, insert) for insert in layout.inserts)
    for step in reversed(shown_steps(log, layout)):
        total += step_tokens(log, step, layout)
        if total > stop_over:
            break
    return total


def _is_untouched(log: Log, step: Step, layout: Layout) -> bool:
    for entry in step.entries:
        may_change = entry.position in layout.edits or entry.message.opaque
        if (may_change or entry.message.has_citations) and any(_changes(entry, layout)):
            return False
    if step.needs_mending:
        return False
    return not step.links or all(_holds(log, link, layout) for link in step.links)


def _changes(entry: LogEntry, layout: Layout) -> tuple[Edit | None, bool, bool]:
    """A message's edit, and whether it loses its citations and its thinking."""
    position, message = entry.position, entry.message
    return (
        layout.edits.get(position),
        message.has_citations and layout.leaves_out_before(position),
        bool(message.opaque) and position < layout.thinking_from,
    )


def _holds(log: Log, link: Link, layout: Layout) -> bool:
    """Whether the view has the call, and has its result unless that is still to come."""
    if layout.is_folded(log.step_at(link.position)):
        return False
    end = log.ends.get(link)
    return not end or (end.is_answered and not layout.is_folded(log.step_at(end.position)))
