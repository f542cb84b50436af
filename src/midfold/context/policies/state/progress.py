"""Where the work stands: the task, the newest plan, what was changed and what failed."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from midfold.context.core.failures import reads_as_error
from midfold.context.core.log import LogEntry, Step
from midfold.context.core.notes import NoteLine, indented
from midfold.context.core.parsing import parse_json
from midfold.context.core.records import show_call
from midfold.context.policies.state.actions import Action, file_name
from midfold.context.policies.state.files import MAX_REPLAYED, File
from midfold.context.shrink import shrink
from midfold.formats.content import as_json
from midfold.text.lines import clip_middle, cost, one_line, take
from midfold.text.tokens import Count

MIN_QUOTE = 60  # tokens. Less of a task or a plan would say nothing
MIN_PROSE = 30  # words
MAX_FETCH = 200  # characters in the arguments of a call that only fetches
OPENING_ACTIONS = 3
MIN_PLAN_ITEMS = 3
MAX_FAILURES = 8
MAX_CALLS = 12
MAX_CALL = 160  # characters. A longer one is seldom made again
RECENT_ACTIONS = 150

# Something that a request names and a call can fetch: T-88, spotter-gqc, docs/plan.md, #4411.
_HANDLE = re.compile(r"[A-Za-z\d]+(?:[-_./][A-Za-z\d]+)+|\d{2,}")
_ITEM = re.compile(r"^[ \t*#]*(?:\d{1,2}[.)]|[-*•] \[.\]) ", re.MULTILINE)


def task_lines(
    actions: Sequence[Action], history: Sequence[LogEntry], room: int, count: Count
) -> list[NoteLine]:
    """The text fetched by a name that the user gave: the first such, and the newest."""
    requests = [entry for entry in history if entry.is_request]
    named = {h for e in (*requests[:1], *requests[-1:]) for h in _HANDLE.findall(e.text[:2_000])}
    fetched = [action for action in actions if _fetches(action, named)]
    if not fetched and requests and len(requests[0].text) < MAX_FETCH:  # "Do the next ticket."
        fetched = [a for a in actions[:OPENING_ACTIONS] if not a.path and _is_prose(a)][:1]
    newest = {action.call.arguments: action for action in fetched}
    chosen = [newest[a.call.arguments] for a in (*fetched[:1], *fetched[-1:])]
    lines: list[NoteLine] = []
    for left, action in enumerate(sorted(set(chosen), key=lambda a: len(a.output))):
        share = (room - cost((line.text for line in lines), count)) // (len(set(chosen)) - left)
        label = f"Fetched for the task, {action.entry.ref} {show_call(action.call)}"
        lines += _quoted(label, action.output, action.entry, share, count)
    return sorted(lines, key=lambda line: line.position or 0)


def _fetches(action: Action, named: set[str]) -> bool:
    if len(action.call.arguments) > MAX_FETCH or not named:
        return False
    if action.path and any(action.path.endswith(name) for name in named if "." in name):
        return not action.is_indented and _is_prose(action)
    words = [w for value in action.arguments.values() for w in str(value).split()]
    asked = [name for name in named if any(w.lstrip("#").startswith(name) for w in words)]
    return any(name in action.output[:200] for name in asked) and _is_prose(action)


def _is_prose(action: Action) -> bool:
    """It has sentences, unlike code, a listing or a record of short fields."""
    value = parse_json(action.output)
    text = action.output if value is None else max(_strings(value, 0), key=len, default="")
    words = text[:4_000].split()
    is_unspaced = sum(character > "\u0e00" and character.isalpha() for character in text[:400]) > 80
    plain = [word for word in words if word.isalpha()]
    has_sentences = len(plain) >= max(MIN_PROSE, len(words) / 2) and len(set(plain)) > MIN_PROSE / 3
    return not action.has_failed and (is_unspaced or has_sentences)


def _strings(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict) and depth < 4:
        yield from (text for child in value.values() for text in _strings(child, depth + 1))


def plan_lines(steps: Sequence[Step], room: int, count: Count) -> list[NoteLine]:
    """The agent's newest list of steps. One that it gave to a tool outranks one in a reply."""
    replies = [
        e for step in reversed(steps[-MAX_REPLAYED:]) for e in step.entries if e.role == "assistant"
    ]
    lists = [(e, c.name, _plan_in(c.arguments)) for e in replies for c in e.message.calls]
    uses = Counter(name for _, name, plan in lists if plan)
    # A short list is a plan only if the agent comes back to it.
    given = ((e, plan) for e, name, plan in lists if uses[name] > 1 or plan.count("\n") > 1)
    texts = ((entry, entry.message.text) for entry in replies)
    said = (pair for pair in texts if len(_ITEM.findall(pair[1])) >= MIN_PLAN_ITEMS)
    for entry, plan in chain(given, said):
        if plan:
            return _quoted(f"Your newest list, {entry.ref}", plan, entry, room, count)
    return []


def _plan_in(arguments: str) -> str:
    """A call that holds little else than a list of phrases, or a numbered text."""
    is_short_list = len(arguments) < 20_000 and ("[" in arguments or "\\n" in arguments)
    value = parse_json(arguments) if is_short_list else None
    for items in value.values() if isinstance(value, dict) and len(value) <= 2 else ():
        if isinstance(items, str) and len(value or ()) == 1:
            return items if len(_ITEM.findall(items)) >= MIN_PLAN_ITEMS else ""
        if isinstance(items, list) and len(items) > 1 and all(map(_is_phrase, items)):
            return "\n".join(item if isinstance(item, str) else as_json(item) for item in items)
    return ""


def _is_phrase(item: Any) -> bool:
    texts = list(_strings(item, 0))
    is_spaced = any(" " in text or not text.isascii() for text in texts)
    return is_spaced and not any("\n" in text for text in texts)


def _quoted(label: str, text: str, entry: LogEntry, room: int, count: Count) -> list[NoteLine]:
    lines = (line for line in text.split("\n") if line.strip())
    text = indented("\n".join(lines))
    room -= cost([f"{label}:", " "], count)
    if room < min(MIN_QUOTE, count(text)):
        return []
    body = shrink(text, room - 8, count, entry.ref).replace("\n[", "\n [")
    return [NoteLine(f"{label}:\n {body}", entry.position)]


def change_lines(files: Sequence[File], room: int, count: Count) -> list[NoteLine]:
    """Each file that was changed, the newest first."""
    changed = sorted((f for f in files if f.changed_at), key=lambda file: -file.changed_at)
    folders = [file.path for file in changed if file.path.startswith("/")]
    root = posixpath.commonpath(map(posixpath.dirname, folders)) + "/" if len(folders) > 2 else "/"
    heading = f"Changed files, under {indented(root)}:" if len(root) > 2 else "Changed files:"
    rows = [_change_row(file, root if len(root) > 2 else "") for file in changed]
    return _listed(heading, rows, room, count)


def _change_row(file: File, root: str) -> str:
    row = f" {one_line(file.path.removeprefix(root), 300)} m{file.changed_at}"
    if file.old_path and (old_name := file_name(file.old_path)) != file_name(file.path):
        row += f", was {one_line(old_name, 300)}"
    return f"{row}, deleted" if file.is_deleted else row


def call_lines(actions: Sequence[Action], shown: str, room: int, count: Count) -> list[NoteLine]:
    """What the agent has read, searched and run: the most used first, then the newest."""
    uses = Counter(
        (action.call.name, tuple(filter(None, [*action.texts.values(), action.path])))
        for action in reversed(actions[-MAX_REPLAYED:])
    )
    rows = [
        f" {one_line(name, 64)}({indented(text)})"
        for (name, values), _ in uses.most_common()
        if len(text := ", ".join(values)) <= MAX_CALL and "\n" not in text
        if not all(value in shown for value in values)
    ]
    return _listed("Other calls:", rows, room, count, MAX_CALLS)


def failure_lines(actions: Sequence[Action], room: int, count: Count) -> list[NoteLine]:
    """The recent failures, but for those whose call has since succeeded, maybe with more flags."""
    newest = {_attempt(action): action for action in actions[-RECENT_ACTIONS:]}
    passed = [
        (*key, action.entry.position) for key, action in newest.items() if not action.has_failed
    ]
    failed = [
        action
        for (tool, what), action in newest.items()
        if action.has_failed
        and not any(
            name == tool and at > action.entry.position and _words(what) <= _words(other)
            for name, other, at in passed
        )
    ]
    failed.sort(key=lambda action: -action.entry.position)
    rows = [f" {a.entry.ref} {_tried(a)}: {_cause(a.output)}" for a in failed[:MAX_FAILURES]]
    return _listed("Calls that reported a failure:", rows, room, count)


def _attempt(action: Action) -> tuple[str, str]:
    """What makes two calls the same try: their file, their command, or else all arguments."""
    return action.call.name, action.path or action.command or action.call.arguments


def _words(command: str) -> set[str]:
    return set(command[:2_000].split())


def _tried(action: Action) -> str:
    name, what = _attempt(action)
    return f"{one_line(name, 64)}({one_line(clip_middle(what, 140), 140)})"


def _cause(output: str) -> str:
    lines = [line for line in output.split("\n") if line.strip()]
    errors = [line for line in lines[:200] + lines[200:][-20:] if reads_as_error(line[:400])]
    return " … ".join(
        one_line(line, 160) for line in dict.fromkeys([*lines[:1], *errors[:1], *errors[-1:]])
    )


def _listed(
    heading: str, rows: Sequence[str], room: int, count: Count, limit: int | None = None
) -> list[NoteLine]:
    shown = take(rows[:limit], room - cost([heading, f" [{len(rows)} more]"], count), count)
    more = [f" [{len(rows) - len(shown)} more]"] * (len(shown) < len(rows))
    return [NoteLine("\n".join([heading, *shown, *more]))] if shown else []
