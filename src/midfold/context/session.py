"""The engine's public face: one conversation, fitted to a budget at every step."""

import copy
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from midfold.context.core.layout import Layout, size
from midfold.context.core.log import Log, Mask
from midfold.context.core.view import View
from midfold.context.eviction import Eviction
from midfold.context.journal import Journal
from midfold.context.names import DEFAULT_SCOPE, check_name
from midfold.context.planning.anchors import DoesNotFit, newest_calls
from midfold.context.planning.folding import Budget, room_beside_head
from midfold.context.planning.media_limits import within_media_limits
from midfold.context.planning.plan import plan
from midfold.context.policies import get_policy
from midfold.context.policies.base import Policy
from midfold.context.remembering import LongTermMemory, Remembering, requoted, unquoted
from midfold.context.repository import LogRepository
from midfold.context.request import Overhead, checked_budget, checked_pins, checked_tool_names
from midfold.context.retries import Retries
from midfold.context.retrieval.bring_back import pending_request, with_recalled
from midfold.context.retrieval.index import LogIndex
from midfold.context.retrieval.recall import RECALL_TOOL, page_tokens, recall
from midfold.errors import BudgetTooSmall
from midfold.formats import get_format
from midfold.store import Location, open_database
from midfold.store.database import Database
from midfold.text.tokens import Count, cached, estimate


class Session:
    """Fits one conversation to a budget of input tokens. Use `fork` for each further one.

    Args:
        budget: The most tokens to send: the model's window, less the room for its reply.
        store: A file path or a PostgreSQL URL. Left out, the store is in memory.
        format: "openai", "openai-responses" or "anthropic".
        policy: "midfold", "head-tail", or a function from a `Middle` to a `Fold`.
        retrieval: Whether a request brings back the folded passages that it refers to.
        keep_latest: Tools, such as a to-do list, whose newest step is never folded.
        count_tokens: Maps a string to its tokens, in place of the built-in estimate.
        mask: Is applied to each text before a note, an excerpt or a page is cut from it.
        memory: A `Memory` to add this conversation to, and to draw on.
        name: This conversation's name in the store and in memory.
        scope: Whose conversation it is. Left out, it is the memory's scope.
    """

    def __init__(
        self,
        budget: int,
        *,
        store: Location | Database = None,
        format: str = "openai",
        policy: str | Policy | None = None,
        retrieval: bool = True,
        keep_latest: Collection[str] = (),
        count_tokens: Count | None = None,
        mask: Mask | None = None,
        memory: LongTermMemory | None = None,
        name: str | None = None,
        scope: str | None = None,
    ) -> None:
        self.budget = checked_budget(budget)
        self.scope = memory.scope if memory else DEFAULT_SCOPE
        self._format = get_format(format)
        self._policy, self._retrieval, self._mask = get_policy(policy), retrieval, mask
        self._keep_latest = checked_tool_names(keep_latest)
        self._count = cached(count_tokens or estimate)
        self._memory, self._database = memory, open_database(store)
        self._eviction = Eviction(self._database) if store is None else None
        self._memory_ids = memory.attach_log(self._database) if memory else ()
        self._begin(name or None, scope, parent=None)

    def fork(
        self, name: str | None = None, *, scope: str | None = None, format: str | None = None
    ) -> "Session":
        """A session with the same store and settings, for another conversation or user.

        It shares memory with other conversations only if its scope, or the memory's, was named.
        """
        other = copy.copy(self)
        other._format = get_format(format) if format else self._format
        other._begin(name or None, scope, parent=self)
        return other

    def _begin(self, name: str | None, scope: str | None, parent: "Session | None") -> None:
        if name is not None:
            check_name(name, "conversation")
        if scope is not None:
            check_name(scope, "scope")
            self.scope, self._memory = scope, self._memory and self._memory.in_scope(scope)
        memory, log = self._memory, Log(self._format, self._count, self._mask)
        self.name = name
        self.view: View | None = None
        self._log, self._index = log, LogIndex(log)
        is_alone = bool(parent and memory and not memory.is_scope_named)
        self._remembering = Remembering(memory, log, is_alone) if memory else None
        owns = memory.holds if memory else None
        self._repository = LogRepository(self._database, self.scope, owns, self._memory_ids)
        policy = getattr(self._policy, "__qualname__", type(self._policy).__qualname__)
        settings = ascii([self._format.name, policy, self._retrieval, bool(self._mask)])
        first_name = parent.name if parent else None
        self._journal = Journal(self._repository, log, settings, name, first_name)
        self._retries = Retries(self._journal, log)
        self._overhead = Overhead()
        self._page_tokens = page_tokens(self.budget)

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
        declared = self.budget if budget is None else checked_budget(budget)
        log, journal = self._log, self._journal
        before = log.version
        (self._remembering or log).follow(messages)
        if is_new := log.version != before:
            self._retries.reset()
        journal.catch_up()
        # Usage is summed over a server's passes, so it was no count of the view.
        if (raised := journal.calibration.raised) and log.has_server_passes(raised[0]):
            journal.calibration = journal.calibration.before_raise()
        self._overhead = overhead = Overhead.of(tools, system, self._count)
        layout = requoted(journal.layout, log, self._remembering)
        room = Budget(
            tokens=journal.calibration.allowance(declared) - overhead.tokens,
            declared=declared,
            credit=journal.calibration.credit_at(layout.revision),
            pins=checked_pins(pin, len(log.entries)) | newest_calls(log, self._keep_latest),
            parameters=overhead.parameters,
        )
        layout, room = self._planned(layout, room)
        layout = within_media_limits(log, layout, limits := journal.calibration.media_limits)
        if room.credit and not journal.calibration.credit_at(layout.revision):
            # The credit was for a view that has now changed, and may have been what made it fit.
            layout, room = self._planned(layout, replace(room, credit=0))
            layout = within_media_limits(log, layout, limits)
        layout = self._with_recalled(layout, room)
        if journal.calibration.refuses_stale_thinking:
            layout = replace(layout, thinking_from=max(layout.thinking_from, layout.folded_at))
        forgotten = self._remembering.forgotten(journal.name) if self._remembering else set()
        layout = unquoted(layout, journal.layout, log, forgotten)
        journal.record(layout, forgotten)
        if self._eviction:
            self._eviction.used(self.scope, journal, journal.size)
        if self._remembering and is_new and log.entries:
            self._remembering.index(journal.name)
        self._page_tokens = page_tokens(room_beside_head(log, layout, room))
        self.view = View(log, layout, journal.calibration, declared, overhead.tokens, room.pins)
        return self.view

    def recall(self, query: str | None = None, ref: str | None = None, offset: int = 0) -> str:
        """One page of text: the best matches for `query`, or the messages at `ref`."""
        if self.name and not self.view:
            (self._remembering or self._log).follow(self._repository.history(self.name))
        query, ref = str(query or "").strip(), "" if ref is None else str(ref).strip()
        memories = []
        if self._remembering and query and not ref:
            memories = [line.text for line in self._remembering.relevant(query, self._journal.name)]
        if not self._log.entries and not memories:
            return "There is nothing to recall until `fit` has been given this conversation."
        return recall(self._index, query, ref, offset, self._page_tokens, memories)

    def observe(self, input_tokens: int) -> None:
        """Correct the counts by what the provider counted for the last view, cached tokens too."""
        if self.view is None:
            raise ValueError("There is no view to compare with: call fit() before observe().")
        journal = self._journal
        self._retries.reset()
        revision, length = journal.layout.revision, len(self._log.entries)
        journal.record_calibration(
            journal.calibration.observed(self._counted(), input_tokens, revision, length)
        )

    def overflowed(self, error: BaseException | str) -> bool:
        """Whether to fit and send again after this error. If not, raise it.

        True, at most three times in a row, when the provider refused the last view as too long,
        or refused a thinking block that a fold had voided.
        """
        return self.view is not None and self._retries.after(
            error, self._counted(), self.view.budget
        )

    def erase(self, name: str | None = None) -> int:
        """Erase the log of this conversation, or of another in its scope. Returns 1, or 0 if none.

        What `Memory` holds of it stays until `memory.forget(conversation=name)`.
        """
        if name is not None:
            check_name(name, "conversation")
        erased = self._repository.erase(name) if name else self._journal.erase()
        if name in (None, self._journal.name):
            self._log.follow([])
            self.view = None
        self._database.purge()
        return erased

    def erase_older_than(self, age: timedelta) -> int:
        """Erase this scope's logs that have not been added to for so long. Returns how many."""
        if not isinstance(age, timedelta):
            raise TypeError(f"An age is a timedelta, such as timedelta(days=30), not {age!r}.")
        if age < timedelta(0):
            raise ValueError(f"A negative age would erase every log: {age!r}.")
        erased = self._repository.erase_before(time.time() - age.total_seconds())
        self._database.purge()
        return erased

    def _planned(self, layout: Layout, room: Budget) -> tuple[Layout, Budget]:
        journal = self._journal
        try:
            return plan(self._log, layout, room, self._policy), room
        except DoesNotFit as error:
            uncorrected = journal.calibration.uncorrected()
            tokens = uncorrected.allowance(room.declared) - self._overhead.tokens
            if tokens <= room.tokens:
                raise self._too_small(error.needed, room.declared) from None
        # Only a request can set a wrong report of usage right, so none may prevent the next.
        journal.calibration = uncorrected
        return self._planned(layout, replace(room, tokens=tokens))

    def _with_recalled(self, layout: Layout, room: Budget) -> Layout:
        if not (request := pending_request(self._log, layout)):
            return layout
        text, remembering = request.message.text, self._remembering
        memories = remembering.relevant(text, self._journal.name) if remembering else []
        room = replace(room, credit=self._journal.calibration.credit_at(layout.revision))
        index = self._index if self._retrieval else None
        return with_recalled(self._log, layout, room, request, memories, index)

    def _counted(self) -> int:
        return self._overhead.tokens + size(self._log, self._journal.layout)

    def _too_small(self, needed: int, budget: int) -> BudgetTooSmall:
        calibration = self._journal.calibration
        self._retries.give_up()
        needed = calibration.corrected(needed + self._overhead.tokens)
        usable = min(budget, calibration.corrected(calibration.allowance(budget)))
        return BudgetTooSmall(needed, usable, self._overhead.tool_tokens)
