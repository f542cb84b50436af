"""Where each message stands, and how that turns a log into the messages to send."""

import json
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from midfold.context.log import Log, Step
from midfold.context.tokens import MESSAGE_TOKENS, message_tokens
from midfold.formats.message import Edit, user_message


@dataclass(frozen=True)
class Insert:
    """Text that the engine adds, as a user message ahead of the message at `before`."""

    before: int
    text: str
    kind: Literal["notes", "recalled"]
    quotes_memory: bool = False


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
    served: int = 0  # the history's length when a request last had its excerpts looked up
    # Providers bind a thinking block to all that precedes it, so a fold voids those before it.
    thinking_from: int = 0

    def is_folded(self, step: Step) -> bool:
        return step.position < self.cut and step.position not in self.kept

    def inserted(self, kind: str) -> tuple[Insert, ...]:
        return tuple(insert for insert in self.inserts if insert.kind == kind)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Layout":
        data = json.loads(text)
        data["kept"] = tuple(data["kept"])
        data["inserts"] = tuple(Insert(**insert) for insert in data["inserts"])
        data["reasons"] = {int(position): reason for position, reason in data["reasons"].items()}
        data["edits"] = {
            int(position): Edit(
                e["text"], tuple(e["arguments"]), tuple(e["results"]), e["placeholder"]
            )
            for position, e in data["edits"].items()
        }
        return cls(**data)


class Shown(NamedTuple):
    source: int | None
    message: Any
    tokens: int
    kind: str = "history"


def shown_steps(log: Log, layout: Layout) -> list[Step]:
    return [*map(log.step_at, layout.kept), *log.steps[log.step_number(layout.cut) :]]


def render(log: Log, layout: Layout) -> Iterator[Shown]:
    inserts = sorted(layout.inserts, key=lambda insert: insert.before)
    places = [insert.before for insert in inserts]
    done = 0
    for step in shown_steps(log, layout):
        if done < len(inserts) and places[done] <= step.position:
            due = bisect_left(places, step.position + 1)
            for insert in inserts[done:due]:
                yield Shown(
                    None, user_message(insert.text), insert_tokens(log, insert), insert.kind
                )
            done = due
        yield from render_step(log, step, layout)


def render_step(log: Log, step: Step, layout: Layout) -> list[Shown]:
    if _is_untouched(step, layout):
        return [Shown(e.position, log.messages[e.position], e.tokens) for e in step.entries]
    originals = [log.raw(entry.position) for entry in step.entries]
    raws = []
    for entry, raw in zip(step.entries, originals, strict=True):
        if edit := layout.edits.get(entry.position):
            raw = log.format.rewrite(raw, edit)
        raws.append(
            log.format.without_thinking(raw) if entry.position < layout.thinking_from else raw
        )
    shown = []
    for index, raw in log.format.mend(raws) if step.needs_mending else enumerate(raws):
        source = None if index is None else step.position + index
        if source is not None and raw == originals[source - step.position]:
            shown.append(Shown(source, log.messages[source], log.entries[source].tokens))
        else:
            shown.append(Shown(source, raw, message_tokens(log.format.read(raw), log.count)))
    return shown


def step_tokens(log: Log, step: Step, layout: Layout) -> int:
    if _is_untouched(step, layout):
        return step.tokens
    return sum(shown.tokens for shown in render_step(log, step, layout))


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


def _is_untouched(step: Step, layout: Layout) -> bool:
    for entry in step.entries:
        if entry.position in layout.edits:
            return False
        if entry.message.opaque and entry.position < layout.thinking_from:
            return False
    return not step.needs_mending
