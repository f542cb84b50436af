"""The engine's public face: one conversation, fitted to a budget at every step."""

import copy
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Protocol

from midfold.context import bring_back
from midfold.context.anchors import DoesNotFit
from midfold.context.folding import Limits, room_beside_head
from midfold.context.journal import Journal
from midfold.context.layout import Layout, size
from midfold.context.log import Log, plain
from midfold.context.plan import plan
from midfold.context.policies import get_policy
from midfold.context.policies.base import Policy
from midfold.context.policies.head_tail import head_tail
from midfold.context.recall import RECALL_TOOL, recall
from midfold.context.tokens import MESSAGE_TOKENS, Count, estimate
from midfold.context.view import View
from midfold.errors import BudgetTooSmall
from midfold.formats import get_format
from midfold.formats.content import as_json, read_content
from midfold.formats.overflow import parse_overflow, refuses_thinking
from midfold.store import Location, open_database
from midfold.store.database import Database
from midfold.store.log import LogStore

MOST_RETRIES = 3
PAGE_SHARE = 0.3  # of the room beside the head: small enough never to be shrunk or folded at once
LEAST_PAGE, MOST_PAGE = 100, 4_000


class LongTermMemory(Protocol):
    """What a session asks of `midfold.Memory`, which is built on the engine."""

    @property
    def scope(self) -> str: ...

    def index(self, conversation: str, messages: Any, /) -> object: ...

    def recollect(self, text: str, /, *, exclude: str | None, limit: int) -> list[str]: ...


class Session:
    """Fits one conversation to a budget of input tokens. Use `fork` for each further one.

    Args:
        budget: The most tokens to send: the model's window, less the room for its reply.
        store: A file path or a PostgreSQL URL. Left out, the store is in memory.
        format: "openai", "openai-responses" or "anthropic".
        policy: "midfold", "head-tail", or a function from a `Middle` to a `Fold`.
        count_tokens: Maps a string to its tokens, in place of the built-in estimate.
        memory: A `Memory` to add this conversation to, and to draw on.
        name: This conversation's name in the store and in memory.
    """

    def __init__(
        self,
        budget: int,
        *,
        store: Location | Database = None,
        format: str = "openai",
        policy: str | Policy | None = None,
        count_tokens: Count | None = None,
        memory: LongTermMemory | None = None,
        name: str | None = None,
    ) -> None:
        self.budget = _checked_budget(budget)
        self._format = get_format(format)
        self._policy = get_policy(policy)
        self._count = lru_cache(maxsize=2_048)(
            lambda text: math.ceil((count_tokens or estimate)(text))
        )
        self._memory = memory
        self._store = LogStore(open_database(store))
        self._may_restore = True
        self._begin(name)

    def _begin(self, name: str | None) -> None:
        self.name = self._name_in_memory = name
        self.view: View | None = None
        self._log = Log(self._format, self._count)
        policy = getattr(self._policy, "__qualname__", type(self._policy).__qualname__)
        settings = ascii([self._format.name, policy, self._memory and self._memory.scope])
        self._journal = Journal(self._store, self._log, name, settings)
        self._fixed_tokens = 0
        self._page_tokens = _page_tokens(self.budget)
        self._retries = 0
        self._before_retries = self._journal.calibration

    def fork(self, name: str | None = None, *, format: str | None = None) -> "Session":
        """A session with the same store and settings, for another conversation or thread."""
        other = copy.copy(self)
        other._format = get_format(format) if format else self._format
        other._may_restore = name is not None  # Else it could read this conversation.
        other._begin(name or self.name)
        return other

    @property
    def tools(self) -> list[Any]:
        """The recall tool's schema. Offer it from the first turn, so that the prefix is stable."""
        return [self._format.tool_schema(*copy.deepcopy(RECALL_TOOL))]

    def fit(
        self,
        messages: Iterable[Any],
        *,
        budget: int | None = None,
        tools: Sequence[Any] | None = None,
        system: Any = None,
        pin: Collection[int] = (),
    ) -> View:
        """Give the whole history each time; send `view.messages`. The history is never changed.

        Args:
            budget: For this step only.
            tools: The schemas that go with the request, so that they are counted.
            system: A system prompt that goes outside the messages, so that it is counted.
            pin: The positions of messages that must never be folded.
        """
        budget = self.budget if budget is None else _checked_budget(budget)
        log, journal = self._log, self._journal
        last = log.entries[-1:]
        log.follow(messages)
        if is_new := log.entries[-1:] != last:
            self._retries = 0
        journal.catch_up()
        schemas = plain(tools or [])
        tool_tokens = self._count(as_json(schemas)) if schemas else 0
        system_tokens = (
            MESSAGE_TOKENS + self._count(read_content(plain(system))[0]) if system else 0
        )
        self._fixed_tokens = tool_tokens + system_tokens
        limits = Limits(
            tokens=journal.calibration.allowance(budget) - self._fixed_tokens,
            budget=budget,
            credit=journal.calibration.credit_at(journal.layout.revision),
            pins=_checked_pins(pin, len(log.entries)),
            parameters=_parameter_names(schemas),
        )
        try:
            layout = self._next_layout(limits, is_new)
        except DoesNotFit as error:
            raise self._too_small(error.needed, budget, tool_tokens) from None
        self._page_tokens = _page_tokens(room_beside_head(log, layout, limits))
        self.view = View(log, layout, journal.calibration, budget, self._fixed_tokens, limits.pins)
        return self.view

    def recall(self, query: str | None = None, ref: str | None = None, offset: int = 0) -> str:
        """One page of text: the best matches for `query`, or the messages at `ref`."""
        if not self._log.entries and self._may_restore:
            self._journal.restore()
        query, ref = str(query or "").strip(), "" if ref is None else str(ref).strip()
        memories = self._recollect(query) if query and not ref else []
        if not self._log.entries and not memories:
            return "There is nothing to recall until `fit` has been given this conversation."
        start = int(offset) if str(offset).isdecimal() and len(str(offset)) < 16 else 0
        return recall(self._log, query, ref, start, self._page_tokens, memories)

    def observe(self, input_tokens: int) -> None:
        """Correct the counts by what the provider counted for the last view, cached tokens too."""
        if self.view is None:
            raise ValueError("There is no view to compare with: call fit() before observe().")
        journal, self._retries = self._journal, 0
        count = self._counted()
        journal.record_calibration(
            journal.calibration.observed(count, input_tokens, journal.layout.revision)
        )

    def overflowed(self, error: BaseException | str) -> bool:
        """Whether to fit and send again after this error. If not, raise it.

        True, at most three times in a row, when the provider refused the last view as too long,
        or refused a thinking block that a fold had voided.
        """
        journal, overflow = self._journal, parse_overflow(error)
        if self.view is None or not (overflow or refuses_thinking(error)):
            return False
        if self._retries == 0:
            self._before_retries = journal.calibration
        elif self._retries == MOST_RETRIES:
            journal.calibration = self._before_retries  # Size was not the trouble.
            return False
        self._retries += 1
        if overflow:
            count = self._counted()
            journal.calibration = journal.calibration.tightened(count, self.view.budget, overflow)
        else:
            journal.calibration = replace(journal.calibration, refuses_stale_thinking=True)
            journal.record(replace(journal.layout, thinking_from=len(self._log.entries)))
        return True

    def _next_layout(self, limits: Limits, is_new: bool) -> Layout:
        log, journal = self._log, self._journal
        if not log.entries:
            if limits.tokens < 0:
                raise DoesNotFit(0)
            return Layout()
        layout = plan(log, journal.layout, limits, self._policy)
        if journal.calibration.refuses_stale_thinking:
            layout = replace(layout, thinking_from=max(layout.thinking_from, layout.folded_at))
        if self._memory and is_new:
            self._name_in_memory = self.name or journal.label()
            self._memory.index(self._name_in_memory, plain(log.messages))
        if request := bring_back.unserved_request(log, layout):
            text = request.message.text[: bring_back.QUERY_CHARACTERS]
            sections = bring_back.from_memory(self._recollect(text))
            if self._policy is not head_tail:
                sections += bring_back.from_folds(log, layout, request)
            if sections:
                limits = replace(limits, credit=journal.calibration.credit_at(layout.revision))
                layout = bring_back.with_sections(log, layout, limits, request, sections)
        journal.record(layout)
        return layout

    def _recollect(self, text: str) -> list[str]:
        if self._memory is None:
            return []
        return self._memory.recollect(text, exclude=self._name_in_memory, limit=3)

    def _counted(self) -> int:
        return self._fixed_tokens + size(self._log, self._journal.layout)

    def _too_small(self, needed: int, budget: int, tool_tokens: int) -> BudgetTooSmall:
        calibration = self._journal.calibration
        if self._retries:  # A ceiling that nothing fits under must not outlive this step.
            self._journal.calibration = self._before_retries
        needed = calibration.corrected(needed + self._fixed_tokens)
        usable = min(budget, calibration.corrected(calibration.allowance(budget)))
        return BudgetTooSmall(needed, usable, tool_tokens)


def _page_tokens(room: int) -> int:
    return min(MOST_PAGE, max(LEAST_PAGE, int(PAGE_SHARE * room)))


def _checked_budget(budget: int) -> int:
    if isinstance(budget, bool) or not isinstance(budget, int | float):
        raise TypeError(f"The budget is a number of tokens, not {budget!r}.")
    return int(budget)


def _checked_pins(pins: Collection[int], length: int) -> frozenset[int]:
    if outside := [pin for pin in pins if not -length <= pin < length]:
        raise ValueError(f"Cannot pin position {outside[0]} in a history of {length} messages.")
    return frozenset(pin % length for pin in pins)


def _parameter_names(schema: Any) -> set[str]:
    if isinstance(schema, list):
        return set().union(*map(_parameter_names, schema))
    if not isinstance(schema, Mapping):
        return set()
    properties = schema.get("properties")
    names = set(properties) if isinstance(properties, Mapping) else set()
    return names | _parameter_names(list(schema.values()))
