"""The current text of the files that an agent has read and written, replayed from its calls."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from midfold.context.policies.state.actions import Action, FileChange, file_name, text_keys
from midfold.context.policies.state.shell import ShellChange

MIN_LANDMARK = 12  # characters of a line that can tell where an excerpt belongs
MAX_REPLAYED = 400  # actions. Of older ones, only the fact of a change is kept
MAX_WILDCARDS = 3  # Each one more multiplies the time that a match may take.

_FILE_NAME = re.compile(r"^[^*\s]*[^/*\s]\.[a-zA-Z]\w{0,7}$")


class Line(NamedTuple):
    text: str
    touched: int = 0  # when it was last edited, or read on its own


GAP = Line("…", -1)


@dataclass(eq=False)
class File:
    path: str
    lines: list[Line] = field(default_factory=list)
    sources: list[int] = field(default_factory=list)  # the messages that its text comes from
    changed_at: int = 0  # the position of the last call that changed it
    returns: int = 1  # one more for each time that the agent came back to change it
    edited_by: int = 0  # the last command that may have changed it in ways that we cannot replay
    old_path: str | None = None
    is_deleted: bool = False

    def read(self, texts: Sequence[str], position: int, is_whole: bool) -> None:
        """The newer text takes the place of the older that it overlaps."""
        if is_whole:
            self.lines, self.sources = [Line(text) for text in texts], [position]
            return
        lines, (start, stop) = self.lines, self._place_of(texts)
        opens = start < stop and lines[start].text == texts[0]
        closes = start < stop and lines[stop - 1].text == texts[-1]
        new = [Line(text, position) for text in texts]
        lines[start:stop] = [GAP] * (not opens) + new + [GAP] * (not closes)
        self.sources.append(position)

    def apply(self, change: FileChange, position: int) -> None:
        old, new = change.old, change.new
        if not old:
            if new or old is None:
                self.read(new.split("\n"), position, is_whole=old is None)
            return
        text = self._text()
        if old not in text and new in text and new not in old:  # The new text was given first.
            old, new = new, old
        if old not in text:  # The change succeeded, so this is what the file held.
            self.read(old.split("\n"), position, is_whole=False)
            text = self._text()
        start, stop = (at := text.index(old)), at + len(old)
        first, last = text.count("\n", 0, start), text.count("\n", 0, stop)
        before, after = text[:start].rpartition("\n")[2], text[stop:].partition("\n")[0]
        edited = f"{before}{new}{after}".split("\n")
        self.lines[first : last + 1] = [Line(each, position) for each in edited]
        self.sources.append(position)

    def _text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    def _place_of(self, texts: Sequence[str]) -> tuple[int, int]:
        """The known lines that an excerpt covers, by lines that are once in each; or the end."""
        lines = self.lines
        known, given = Counter(line.text for line in lines), Counter(texts)
        places = {line.text: at for at, line in enumerate(lines)}
        shared = [
            (places[text], at)
            for at, text in enumerate(texts)
            if known[text] == given[text] == 1 and len(text.strip()) >= MIN_LANDMARK
        ]
        if not shared or not 0 <= shared[-1][0] - shared[0][0] <= 2 * len(texts):
            return len(lines), len(lines)
        (start, above), (last, at) = shared[0], shared[-1]
        stop, below = last + 1, len(texts) - at - 1
        while above and start and lines[start - 1] is not GAP:
            start, above = start - 1, above - 1
        while below and stop < len(lines) and lines[stop] is not GAP:
            stop, below = stop + 1, below - 1
        return start, stop


class Files:
    """In `recent`, the file that was touched last comes last."""

    def __init__(self, actions: Sequence[Action]) -> None:
        self.recent: dict[File, None] = {}
        self.positions: set[int] = set()  # of the messages whose text these files stand for
        self._by_name: dict[str, list[File]] = {}
        self._changed_last: File | None = None
        keys = text_keys(actions)
        for age, action in zip(range(len(actions), 0, -1), actions, strict=True):
            changes = [] if action.has_failed else action.changes(keys)
            self._change(action, changes, is_replayed=age <= MAX_REPLAYED)
            for change in action.shell_changes:
                self._run(action, change)
            reading = None if changes or age > MAX_REPLAYED else action.reading
            # In a conversation that writes nothing, a name with a dot need not be a file's.
            if reading and (keys or ("/" in reading.path and "." in file_name(reading.path))):
                file = self._touch(reading.path)
                file.read(reading.lines, action.entry.position, reading.is_whole)
                self.positions.add(action.entry.position)

    def _change(self, action: Action, changes: Iterable[FileChange], is_replayed: bool) -> None:
        for change in changes:
            file = self._touch(change.path)
            file.returns += bool(file.changed_at) and file is not self._changed_last
            self._changed_last = file
            file.changed_at = action.call_position
            self.positions |= {action.call_position, action.entry.position}
            if is_replayed:
                file.apply(change, action.call_position)

    def _run(self, action: Action, change: ShellChange) -> None:
        """Follow a shell's change, in each file that its pattern names or holds."""
        pattern = "*" if change.pattern == "." else change.pattern
        glob = "[^/]*".join(map(re.escape, re.split(r"\*+", pattern, maxsplit=MAX_WILDCARDS)))
        place = re.compile(rf"(?:^|(?<=/)){glob}(?=/|$)")
        found = [(f, at) for f in self.recent if not f.is_deleted and (at := place.search(f.path))]
        if not found and _FILE_NAME.search(pattern) and not action.has_failed:
            file = self._touch(pattern)
            found = [(file, at)] if (at := place.search(file.path)) else []
        # With no folder given, namesakes in two folders cannot be told apart.
        verb = change.verb if len({at.string[: at.start()] for _, at in found}) == 1 else "edited"
        for file, at in found:
            if verb == "moved":
                name = file_name(at[0]) if change.target.endswith("/") else ""
                target = posixpath.join(file.path[: at.start()], change.target + name)
                self._move(file, posixpath.normpath(target + file.path[at.end() :]))
            elif verb == "deleted":
                file.lines, file.is_deleted = [], True
            else:
                file.edited_by = action.call_position
            if verb != "edited" or (at[0] == pattern and at.end() == len(file.path)):
                file.changed_at = action.call_position

    def _move(self, file: File, path: str) -> None:
        self._by_name[file_name(file.path)].remove(file)
        namesakes = self._by_name.setdefault(file_name(path), [])
        for replaced in [each for each in namesakes if each.path == path]:
            namesakes.remove(replaced)
            del self.recent[replaced]
        namesakes.append(file)
        file.old_path, file.path = file.old_path or file.path, path

    def _touch(self, path: str) -> File:
        """A path may be given in full or from any folder above it."""
        namesakes = self._by_name.setdefault(file_name(path), [])
        path = path.removeprefix("./")
        same = [f for f in namesakes if f.path == path] or [
            f for f in namesakes if f.path.endswith(f"/{path}") or path.endswith(f"/{f.path}")
        ]
        if len(same) != 1 or not (same[0].path == path or "/" in (path[0], same[0].path[0])):
            namesakes += (same := [File(path)])
        file = same[0]
        file.path, file.is_deleted = max(file.path, path, key=len), False
        self.recent.pop(file, None)
        self.recent[file] = None
        return file
