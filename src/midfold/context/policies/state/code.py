"""Chooses the parts of the files in hand that the next edits are likeliest to need.

The constants were chosen with `midfold eval` on recorded coding runs.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple
from weakref import WeakKeyDictionary

from midfold.context.core.log import Step
from midfold.context.core.notes import NoteLine, fenced, indented
from midfold.context.policies.state.actions import actions_of, file_name
from midfold.context.policies.state.files import GAP, MAX_REPLAYED, File
from midfold.text.lines import cost
from midfold.text.tokens import Count

CHUNK_LINES = 10
MAX_FILES = 40
MAX_LINE = 2_000  # characters. Nobody edits a longer line by its text
NAMED = 5.0  # times as likely, for a file that the task, the plan or the newest steps name
TOUCHED = 12.0  # times as likely as the rest of its file, for the part that was touched last
MENTIONED = 3.0  # for each name in a part that the newest steps hold too
# A file's chance falls with its rank and rises with the agent's returns to it, by these powers.
RECENCY, HABIT = 0.7, 0.5
SIZE = 0.7  # and is spread over its parts by this one: a long file is also edited more
MIN_CHANCE = 0.01  # below this, a few lines of an old file are only noise
FRAME_TOKENS = 12

_NAME = re.compile(
    r"(?<![\w\\-])(?:[\w-]{2,60}\.[a-z]{1,4}\b|\w{0,40}(?:[^\W_]_|[a-z][A-Z])\w{1,60})"
)
_RANDOM = re.compile(r"(?:[A-Za-z]\d+[A-Za-z].*){2}|^\d")  # base64, a hash or half a colour code
_NAMES: WeakKeyDictionary[Step, tuple[set[str], set[str]]] = WeakKeyDictionary()


class Chunk(NamedTuple):
    chance: float
    file: File
    start: int


def code_lines(
    files: Sequence[File], focus: str, shown: str, room: int, count: Count
) -> list[NoteLine]:
    """`files` end with the newest. `focus` is what the agent is thinking about."""
    visible = {line.strip() for line in shown.split("\n")}
    names = set(_NAME.findall(focus))
    chunks: list[Chunk] = []
    for rank, file in enumerate(reversed(files[-MAX_FILES:]), start=1):
        chance = (NAMED if file_name(file.path) in focus else 1) / rank**RECENCY
        chunks += _chunks(file, chance * file.returns**HABIT, names)
    chosen: defaultdict[File, set[int]] = defaultdict(set)
    for chance, file, start in sorted(chunks, key=lambda chunk: -chunk.chance):
        texts = [line.text for line in file.lines[start : start + CHUNK_LINES]]
        if room < FRAME_TOKENS or chance < MIN_CHANCE:
            break
        if max(map(len, texts)) > MAX_LINE or all(text.strip() in visible for text in texts):
            continue
        tokens = count("\n".join(texts)) + 2
        tokens += 0 if file in chosen else count(file.path) + 2 * FRAME_TOKENS
        if tokens <= room:
            room -= tokens
            chosen[file].add(start // CHUNK_LINES)
    return [_block(file, chosen[file]) for file in files if file in chosen]


def _chunks(file: File, chance: float, names: set[str]) -> Iterator[Chunk]:
    """Edits gather where the agent has just been, and where the names that it speaks of are."""
    touches = sorted({line.touched for line in file.lines if line.touched > 0}, reverse=True)
    ages = {touched: age for age, touched in enumerate(touches, start=1)}
    weights = {}
    for start in range(0, len(file.lines), CHUNK_LINES):
        lines = file.lines[start : start + CHUNK_LINES]
        near = file.lines[max(0, start - CHUNK_LINES // 2) : start + CHUNK_LINES * 3 // 2]
        age = ages.get(max(line.touched for line in near))
        held = names.intersection(_NAME.findall("\n".join(line.text for line in lines)))
        weights[start] = 1 + (TOUCHED / age if age else 0) + MENTIONED * min(2, len(held))
        weights[start] += MENTIONED * (start < 3 * CHUNK_LINES)  # Imports change with the rest.
    total = sum(weights.values())
    return (Chunk(chance * weight / total**SIZE, file, start) for start, weight in weights.items())


def _block(file: File, chunks: Collection[int]) -> NoteLine:
    lines = (line if at // CHUNK_LINES in chunks else GAP for at, line in enumerate(file.lines))
    texts = (
        text
        for is_gap, run in groupby(lines, lambda line: line is GAP)
        for text in ([GAP.text] if is_gap else (line.text for line in run))
    )
    first, last = file.sources[0], file.sources[-1]
    source = f"m{first}" if first == last else f"m{first}, updated up to m{last}"
    if file.edited_by > first:
        source += f"; m{file.edited_by} may have changed it"
    return NoteLine(f"{indented(file.path)}, from {source}:\n{fenced(texts)}", last)


def name_lines(
    files: Sequence[File], steps: Sequence[Step], shown: str, room: int, count: Count
) -> list[NoteLine]:
    """The names in use that are out of view, each under the newest file that holds it."""
    scores: Counter[str] = Counter()
    for age, step in enumerate(reversed(steps[-MAX_REPLAYED:])):
        written, read = _names_in(step)
        scores.update(dict.fromkeys(read, weight := 1_000 // (age + 30)))
        scores.update(dict.fromkeys(written, 2 * weight))
    homes = {
        name: file_name(file.path)
        for file in files
        for name in _NAME.findall("\n".join(line.text[:MAX_LINE] for line in file.lines))
    }
    listed: defaultdict[str, list[str]] = defaultdict(list)
    for name in sorted(scores, key=lambda name: (-scores[name], name)):
        if name not in shown and not _RANDOM.search(name):
            home = homes.get(name, "elsewhere")
            room -= count(f" {name}") + (0 if home in listed else cost([f" {home}:"], count))
            if room < FRAME_TOKENS:
                break
            listed[home].append(name)
    rows = (f" {indented(home)}: {' '.join(sorted(names))}" for home, names in listed.items())
    return [NoteLine("\n".join(["Other names seen, by file:", *rows]))] if listed else []


def _names_in(step: Step) -> tuple[set[str], set[str]]:
    """Those that the agent wrote, and those that it read."""
    if step not in _NAMES:
        actions = list(actions_of([step]))
        written = [text for a in actions for text in (a.path or "", *a.texts.values())]
        written += [entry.message.text for entry in step.entries if entry.role == "assistant"]
        read = (action.output[:100_000] for action in actions)
        _NAMES[step] = set(_NAME.findall("\n".join(written))), set(_NAME.findall("\n".join(read)))
    return _NAMES[step]
