"""Keeps a conversation's log and decisions in the store, and finds them again in any process."""

import json
import uuid
from dataclasses import asdict, replace

from midfold.context.calibration import Calibration
from midfold.context.layout import Layout
from midfold.context.log import Log
from midfold.store.log import UNNAMED, LogStore, State, StoredMessage

CALIBRATION, LABEL = "calibration", "label"


class Journal:
    """`layout` and `calibration` are the latest that belong to the history in the log."""

    def __init__(self, store: LogStore, log: Log, name: str | None, settings: str) -> None:
        self._store, self._log = store, log
        self._conversation = name or UNNAMED
        self._layout_kind = f"layout {settings}"
        self._saved = 0  # how many messages are known to be in the store
        self._saved_digest = ""
        self.layout = Layout()
        self.calibration = Calibration()

    def catch_up(self) -> None:
        """Take up what was decided along the log's history, by this session or by another."""
        entries = self._log.entries
        start = self._saved
        if start > len(entries) or (start and entries[start - 1].digest != self._saved_digest):
            start = self._saved = 0
            # An edit changes the text, but not how the provider counts or how much it takes.
            self.layout, self.calibration = Layout(), replace(self.calibration, credit=0)
        digests = [entry.digest for entry in entries[start:]]
        found = self._store.latest(self._conversation, (self._layout_kind, CALIBRATION), digests)
        for state in found.values():
            self._saved = max(self._saved, start + digests.index(state.digest) + 1)
        if self._layout_kind in found:
            self.layout = Layout.from_json(found[self._layout_kind].body)
        if CALIBRATION in found:
            self.calibration = Calibration(**json.loads(found[CALIBRATION].body))
        self._saved_digest = entries[self._saved - 1].digest if self._saved else ""

    def record(self, layout: Layout) -> None:
        """Save the new messages, and the layout if it changed, before the view is used."""
        entries, states = self._log.entries, []
        if layout != self.layout:
            quotes = any(insert.quotes_memory for insert in layout.inserts)
            states.append(State(entries[-1].digest, self._layout_kind, layout.to_json(), quotes))
        messages = [
            StoredMessage(
                entry.digest,
                entries[entry.position - 1].digest if entry.position else "",
                entry.position,
                json.dumps(self._log.raw(entry.position)),
            )
            for entry in entries[self._saved :]
        ]
        self._store.save(self._conversation, messages, states)
        self.layout, self._saved, self._saved_digest = layout, len(entries), entries[-1].digest

    def record_calibration(self, calibration: Calibration) -> None:
        self.calibration = calibration
        state = State(self._saved_digest, CALIBRATION, json.dumps(asdict(calibration)))
        self._store.save(self._conversation, [], [state])

    def restore(self) -> None:
        """Fill an empty log from the store, so that refs can be read after a restart."""
        self._log.follow(map(json.loads, self._store.newest_history(self._conversation)))

    def label(self) -> str:
        """A name for a conversation that was given none.

        It moves along with the newest message, so a history that branches off gets its own.
        """
        digests = [entry.digest for entry in self._log.entries]
        old = self._store.latest(UNNAMED, [LABEL], digests).get(LABEL)
        new = State(digests[-1], LABEL, f"conversation-{uuid.uuid4().hex[:8]}")
        return self._store.move(UNNAMED, old, new)
