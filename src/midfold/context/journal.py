"""Keeps a conversation's log and decisions in the store, and finds them again in any process."""

import json
import time
import uuid
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace

from midfold.context.core.calibration import Calibration
from midfold.context.core.layout import Layout
from midfold.context.core.log import Log
from midfold.context.repository import BLANK, LogHead, LogRepository, StateKey
from midfold.context.schema import tip_of
from midfold.formats.message import Raw

CALIBRATION = "calibration"
ROW_BYTES = 500
MAX_UNSEEN = 400  # messages since the last fit, beyond which a history with no name counts as new
MIN_OVERLAP = 4  # messages that a sliding window must share with the conversation that it continues


class Journal:
    """`layout` and `calibration` are the latest that belong to the history in the log.

    With no `name`, a history joins the stored conversation that it continues, and any other
    starts one of its own. The first of those is called `first_name`, if that is free. Only the
    session that holds a conversation can edit it: from another, that may be a second user.
    """

    def __init__(
        self,
        repository: LogRepository,
        log: Log,
        settings: str,
        name: str | None,
        first_name: str | None = None,
    ) -> None:
        self._repository, self._log = repository, log
        self._layout_kind = f"layout {settings}"
        self._is_named, self._first_name = name is not None, first_name
        self.name = name or ""
        self._stored: tuple[LogHead | None, Sequence[str]] = (None, [])
        self._hashes: list[str] = []
        self._digest = ""
        self._forgotten: Collection[int] = ()
        self._branches: list[LogHead] = []  # left behind by edits that kept too little
        self._keys: dict[str, StateKey] = {}  # of the states in hand
        self.layout, self.calibration = Layout(), Calibration()
        self._saved_layout = self.layout
        self.size = 0  # roughly, the bytes that its history takes in the store

    def catch_up(self) -> None:
        """Take up what was decided along the log's history, by this session or by another."""
        entries, before = self._log.entries, self.name
        # The digest of the last known message vouches for all before it, but the system prompt.
        known, prompt = len(self._hashes), self._log.prompt_length
        if not (prompt < known <= len(entries) and entries[known - 1].digest == self._digest):
            known = 0
        hashes = self._hashes[:known] + [entry.hash for entry in entries[known:]]
        hashes[:prompt] = [entry.hash for entry in entries[:prompt]]
        self._digest = entries[-1].digest if entries else ""
        if hashes[:1] != self._hashes[:1]:  # The credit was for another system prompt.
            self.calibration = replace(self.calibration, credit=0)
        added = sum(ROW_BYTES + len(entry.text) for entry in entries[known:])
        self._hashes, self.size = hashes, added + (self.size if known else 0)
        self.current_name()
        # A history that has just branched off takes along what was decided before the branch.
        source = self.name if self._is_named or self._stored[0] else before
        keys = {
            key.kind: key
            for key in sorted(self._repository.state_keys(source))
            if key.position < len(entries) and entries[key.position].digest == key.digest
        }
        if keys.get(self._layout_kind) != self._keys.get(self._layout_kind):
            body = self._state(source, keys.get(self._layout_kind))
            self.layout = self._saved_layout = Layout.from_json(body) if body else Layout()
            # An edit changes the text, but not how the provider counts or how much it takes.
            self.calibration = replace(self.calibration, credit=0)
        if keys.get(CALIBRATION) != self._keys.get(CALIBRATION):
            body = self._state(source, keys.get(CALIBRATION))
            stale = replace(self.calibration, credit=0)
            self.calibration = Calibration.from_json(json.loads(body)) if body else stale
        self._keys = keys
        if source != self.name:
            self._saved_layout = Layout()

    def record(self, layout: Layout, forgotten: Collection[int] = ()) -> None:
        """Save the new messages, and the layout if it changed, before the view is used.

        The messages at the positions `forgotten` are not saved, whole or shrunk.
        """
        self.layout, self._forgotten = layout, forgotten
        bodies = {}
        if layout != self._saved_layout:
            edits = {at: edit for at, edit in layout.edits.items() if at not in forgotten}
            bodies[self._layout_kind] = replace(layout, edits=edits).to_json()
        if self._log.entries:
            self._save(bodies)
        self._saved_layout = layout

    def record_calibration(self, calibration: Calibration) -> None:
        self.calibration = calibration
        if self._log.entries:
            self._save({CALIBRATION: json.dumps(asdict(calibration))})

    def current_name(self) -> str:
        """Its name now: another history with the same opening may have gone on under the last."""
        if not self._is_named and self._log.entries:
            self._find_conversation()
        return self.name

    def erase(self) -> int:
        """With the branches that it has left, unless another session has gone on from them."""
        repository, name = self._repository, self.current_name()
        for head in self._branches:
            if repository.head(head.conversation) == head:
                repository.erase(head.conversation)
        self._branches = []
        return repository.erase(name)

    def _state(self, conversation: str, key: StateKey | None) -> str | None:
        return self._repository.state(conversation, key) if key else None

    def _save(self, bodies: dict[str, str]) -> None:
        last = self._log.entries[-1]
        keys = {kind: StateKey(kind, last.position, last.digest, time.time()) for kind in bodies}
        states = {keys[kind]: body for kind, body in bodies.items()}
        while states or self._head() != self._repository.head(self.name):
            if self._repository.save(self._head(), self._hashes, self._body, self._stored, states):
                break
            self._start_conversation()  # Another with the same opening has gone on under that name.
        self._stored = (self._head(), self._hashes)
        self._keys |= keys

    def _body(self, position: int) -> Raw:
        return BLANK if position in self._forgotten else self._log.raw(position)

    def _head(self) -> LogHead:
        return LogHead(self.name, len(self._hashes), self._log.version, int(self._is_named))

    def _find_conversation(self) -> None:
        hashes, (mine, saved) = self._hashes, self._stored
        if mine and self._repository.head(self.name) == mine:
            if self._continues(saved):
                return
            start = self._log.prompt_length
            old, new = saved[start:], hashes[start:]
            half = (len(old) + 1) // 2
            if old[:half] == new[:half]:  # An edit. A copy for each would take quadratic room.
                return
            if old[:1] == new[:1]:
                self._branches.append(mine)
        ends = range(len(hashes), max(0, len(hashes) - MAX_UNSEEN), -1)
        tips = [tip_of(hashes[max(0, end - 2) : end]) for end in ends]
        for head in self._repository.ending_in(tips):
            if not head.is_named or head.conversation == self._first_name:
                stored = self._repository.hashes(head.conversation)
                if self._continues(stored):
                    self.name, self._stored = head.conversation, (head, stored)
                    return
        self._start_conversation()

    def _start_conversation(self) -> None:
        first = self._first_name
        self.name = f"{(first or 'conversation')[:400]}-{uuid.uuid4().hex[:12]}"
        if first and not self._repository.head(first):
            self.name = first
        self._stored = (None, [])

    def _continues(self, stored: Sequence[str]) -> bool:
        """Whether the history goes on from the stored one: whole, or as a sliding window."""
        start = self._log.prompt_length
        old, new = stored[start:], self._hashes[start:]
        if not old or old == new[: len(old)]:
            return bool(old)
        if old[0] in new[:1]:  # A window may keep the first request in front.
            new = new[1:]
        ends = (end for end in range(MIN_OVERLAP, len(new) + 1) if new[end - 1] == old[-1])
        return any(new[:end] == old[-end:] for end in ends)
