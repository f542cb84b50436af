"""Reads tool calls as actions on files, by the shape of their arguments and never by name."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from midfold.context.core.log import LogEntry, Step
from midfold.context.core.parsing import parse_json, without_colours
from midfold.context.policies.state.shell import ShellChange, here_documents, shell_changes
from midfold.formats.message import Call, Result
from midfold.text.failures import failure_in

MAX_PATH = 300
MIN_LINES = 5  # of a file, from a call that may also be a search or any command

_PATH = re.compile(
    r"(?:(?:[/~]|[A-Za-z]:\\)[^\n*?|&;<>=]*|[^\s*?|&;<>=]*)(?:[/\\][\w.-]+|\.\w{1,8})"
)
_PATH_IN_TEXT = re.compile(r"(?<![\w./*-])[\w./~@-]{1,300}\.[a-z]\w{0,7}(?![\w/(])")
_PATCHED_FILE = re.compile(r"^(?:\*\*\* \w+ File: |\+\+\+ (?:b/)?)(\S+)$", re.MULTILINE)
_NUMBERED = re.compile(r"^ *(\d{1,7})(?:[→\t]|[:|] ?|$)")


class FileChange(NamedTuple):
    """`new` takes the place of `old`. With None, it is the whole file; with "", an addition."""

    path: str
    old: str | None
    new: str


class FileRead(NamedTuple):
    path: str
    lines: list[str]
    is_whole: bool


@dataclass(frozen=True, eq=False)
class Action:
    """One call, with its result."""

    call: Call
    result: Result
    call_position: int
    entry: LogEntry  # that holds the result

    @cached_property
    def arguments(self) -> dict[str, Any]:
        value = parse_json(self.call.arguments)
        return value if isinstance(value, dict) else {"": self.call.arguments}

    @cached_property
    def path(self) -> str | None:
        return next(filter(_is_path, self.arguments.values()), None)

    @cached_property
    def texts(self) -> dict[str, str]:
        """Its other arguments that are text. A command may come as a list of words."""
        return {
            key: " ".join(value) if isinstance(value, list) else value
            for key, value in self.arguments.items()
            if value != self.path and (isinstance(value, str) or _is_list_of(str, value))
        }

    @cached_property
    def command(self) -> str | None:
        """Its first text of several words, if it names no file."""
        return None if self.path else next((t for t in self.texts.values() if " " in t), None)

    @cached_property
    def shell_changes(self) -> list[ShellChange]:
        """A command that failed may have done any part of its work."""
        changes = list(shell_changes(self.command or ""))
        return [c._replace(verb="edited") if self.has_failed else c for c in changes]

    @cached_property
    def output(self) -> str:
        """The result, without a wrapper of JSON around its one long text."""
        value = parse_json(self.result.text)
        texts = value.values() if isinstance(value, dict) else ()
        longest = max((text for text in texts if isinstance(text, str)), key=len, default="")
        is_wrapped = "\n" in longest and 2 * len(longest) > len(self.result.text)
        return without_colours(longest if is_wrapped else self.result.text)

    @cached_property
    def has_failed(self) -> bool:
        output = self.output.replace(self.path, "") if self.path else self.output
        return self.result.is_error or bool(failure_in(output))

    @cached_property
    def is_indented(self) -> bool:
        """As code is: over a third of the lines that it returned."""
        lines = [_NUMBERED.sub("", line) for line in self.output.split("\n")]
        return 3 * sum(line.startswith((" ", "\t")) for line in lines) > len(lines)

    @cached_property
    def reading(self) -> FileRead | None:
        """The lines of a file that it returned, if it is no change."""
        lines = self.output.split("\n")
        path = self.path or self._printed_path()
        if not path or len(lines) < (MIN_LINES if self.texts else 2) or self.has_failed:
            return None
        is_whole = bool(self.path) and not self._has_number
        numbered = [(int(n[1]), line[n.end() :]) for line in lines if (n := _NUMBERED.match(line))]
        if 2 * len(numbered) > len(lines):
            is_run = numbered[-1][0] - numbered[0][0] == len(numbered) - 1  # Else a search's hits.
            return FileRead(path, [line for _, line in numbered], is_whole) if is_run else None
        return None if self.path and self.texts else FileRead(path, lines, is_whole)

    def changes(self, text_keys: set[tuple[str, str]]) -> list[FileChange]:
        """`text_keys` are the tools' parameters that are known to carry a file's text."""
        if not self.path:
            return [change for text in self.texts.values() for change in _written_in(text)]
        edits = (each for v in self.arguments.values() if _is_list_of(dict, v) for each in v)
        pairs = [[v for v in edit.values() if isinstance(v, str)] for edit in edits]
        texts = [text for key, text in self.texts.items() if (self.call.name, key) in text_keys]
        others = list(self.texts.values())
        if len(texts) < 2 and len(others) == 2 and _is_revision(*others):
            texts = others
        if len(texts) == 1:
            return [FileChange(self.path, "" if self._has_number else None, texts[0])]
        return [FileChange(self.path, *pair) for pair in (*pairs, texts) if len(pair) == 2]

    @property
    def _has_number(self) -> bool:
        """Such as the line to start at."""
        return any(type(v) is int or _is_list_of(int, v) for v in self.arguments.values())

    def _printed_path(self) -> str | None:
        """The file of a command such as `cat`, whose output is indented and does not name it."""
        paths = set(_PATH_IN_TEXT.findall(next(iter(self.texts.values()), "")[: 2 * MAX_PATH]))
        if len(paths) != 1:
            return None
        path: str = paths.pop()
        is_printed = "/" in path and file_name(path) not in self.output and self.is_indented
        return path if is_printed else None


_ACTIONS: WeakKeyDictionary[Step, list[Action]] = WeakKeyDictionary()


def actions_of(steps: Iterable[Step]) -> Iterator[Action]:
    for step in steps:
        if step not in _ACTIONS:
            _ACTIONS[step] = [
                Action(call, result, step.position, entry)
                for entry in step.entries
                for call, result in zip(entry.answers, entry.message.results, strict=True)
                if call and call.name != "recall"
            ]
        yield from _ACTIONS[step]


def text_keys(actions: Iterable[Action]) -> set[tuple[str, str]]:
    """The parameters that have held several lines, beside a path."""
    return {
        (action.call.name, key)
        for action in actions
        if action.path
        for key, text in action.texts.items()
        if "\n" in text
    }


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def _written_in(text: str) -> Iterator[FileChange]:
    """What a patch changes, or a shell's here-document."""
    _, *parts = _PATCHED_FILE.split(text)
    for path, patch in zip(parts[::2], parts[1::2], strict=True):
        for hunk in re.split(r"(?m)^@@.*", patch):
            lines = [line for line in hunk.split("\n") if not line.startswith("--- ")]
            old, new = (
                "\n".join(line[1:] for line in lines if line.startswith((" ", sign)))
                for sign in "-+"
            )
            yield FileChange(path, old, new)
    for path, is_appended, body in () if parts else here_documents(text):
        yield FileChange(path, "" if is_appended else None, body)


def _is_revision(old: str, new: str) -> bool:
    return old != new and SequenceMatcher(None, old[:200], new[:200]).ratio() > 0.6


def _is_path(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= MAX_PATH and bool(_PATH.fullmatch(value))


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(type(each) is kind for each in value)
