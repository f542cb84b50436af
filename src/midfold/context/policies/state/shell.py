"""Reads what a shell command does to files: it writes, moves, deletes or edits them."""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

Verb = Literal["moved", "deleted", "edited"]

_HERE_DOCUMENT = re.compile(r"^(.*<<-? ?['\"]?(\w+).*)\n((?s:.*?))\n\2$", re.MULTILINE)
_REDIRECTION = re.compile(r"(?<!\d)(>>?) ?['\"]?([\w./~@-]+)")
_CHANGING = re.compile(r"\b(?:mv|rm|cp|sed|perl|git) ")
_TOKEN = re.compile(
    r"""#.*|\d?[<>]+&? *[^\s;&|]*|(?P<end>[;&|\n])"""
    r"""|(?P<word>(?:'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|[^\s;&|'"<>])++)"""
)
_IN_PLACE = re.compile(r"-[a-zA-Z]{0,3}i|--in-place")
_VARIABLE = re.compile(r"\$\{?\w+\}?")


class ShellChange(NamedTuple):
    verb: Verb
    pattern: str  # a file, a folder or a glob
    target: str = ""  # of a move. It ends in a slash if it is the folder to move into


def here_documents(command: str) -> Iterator[tuple[str, bool, str]]:
    """For each that goes to a file: the path, whether it is appended, and the text."""
    for line, _, body in _HERE_DOCUMENT.findall(command) if "<<" in command else ():
        if target := _REDIRECTION.search(line):
            yield target[2], target[1] == ">>", body


def shell_changes(command: str) -> Iterator[ShellChange]:
    folder = ""
    for program, *words in _simple_commands(command) if _CHANGING.search(command) else ():
        operands = [word for word in words if word and not word.startswith("-")]
        paths = [posixpath.normpath(posixpath.join(folder, word)) for word in operands]
        is_in_place = program in ("sed", "perl") and any(map(_IN_PLACE.match, words))
        if program == "cd" and paths:
            folder = paths[0]
        elif program in ("mv", "rm") and any(map(_VARIABLE.search, paths)):
            yield from (ShellChange("edited", _VARIABLE.sub("*", path)) for path in paths[:1])
        elif program == "mv" and len(paths) > 1:
            is_into = len(paths) > 2 or "*" in paths[0] or operands[-1].endswith(("/", "."))
            is_into |= "." in posixpath.basename(paths[0]) and "." not in operands[-1]
            yield from (ShellChange("moved", p, paths[-1] + "/" * is_into) for p in paths[:-1])
        elif program == "rm" and "--cached" not in words:
            yield from (ShellChange("deleted", path) for path in paths)
        elif program == "cp" and paths and "." in posixpath.basename(paths[-1])[1:]:
            yield ShellChange("edited", paths[-1])
        elif is_in_place or program in ("checkout", "restore"):
            edited = paths[1:] if is_in_place else paths  # The first is the script.
            yield from (ShellChange("edited", _VARIABLE.sub("*", path)) for path in edited)


def _simple_commands(command: str) -> Iterator[list[str]]:
    """The words of each, without quotes and redirections. `git mv` counts as `mv`."""
    words: list[str] = []
    command = _HERE_DOCUMENT.sub(r"\1", command) if "<<" in command else command
    for token in _TOKEN.finditer(command.replace("\\\n", " ") + "\n"):
        if token["end"] and words:
            yield words
            words = []
        elif (word := token["word"]) and (words or word not in ("do", "then", "sudo", "git")):
            words.append(word.strip("'\""))
