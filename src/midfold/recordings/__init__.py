"""Agents' runs as people have them: the logs of Claude Code, Codex and pi, and plain chats."""

from collections.abc import Iterator
from pathlib import Path

from midfold.files.problems import Record
from midfold.recordings.chats import Chats
from midfold.recordings.claude_code import ClaudeCode
from midfold.recordings.codex import Codex
from midfold.recordings.pi import Pi
from midfold.recordings.run import RecordedRun


class RunReader:
    """Reads the records of one file. `finish` gives the runs that span many records."""

    def __init__(self) -> None:
        self._logs = (Codex(), ClaudeCode(), Pi())
        self._chats = Chats()

    def knows_log(self, record: Record) -> bool:
        return any(log.matches(record) for log in self._logs)

    def knows(self, record: Record) -> bool:
        return self.knows_log(record) or self._chats.matches(record)

    def read(self, record: Record) -> list[RecordedRun]:
        """Raises one of `files.problems.MALFORMED`, after which reading can go on."""
        for log in self._logs:
            if log.matches(record):
                log.read(record)
                return []
        return list(self._chats.read(record))

    def finish(self) -> Iterator[RecordedRun]:
        for reader in (*self._logs, self._chats):
            yield from reader.finish()


def logs_of(path: Path) -> list[Path]:
    """A file, and the logs of its subagents, which Claude Code keeps in a folder named after it."""
    folder = path.parent / path.name.partition(".jsonl")[0] / "subagents"
    return [path, *sorted(folder.rglob("agent-*.jsonl*"))]
