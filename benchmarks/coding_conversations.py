"""Writes seeded conversations of a coding agent at work on Python's own library, for the ruler.

    python benchmarks/coding_conversations.py coding.jsonl.gz

They are generated, not recorded: one task, then 30 to 100 steps that view, search, edit and test.
"""

import gzip
import json
import random
import re
import sys
import sysconfig
from pathlib import Path

LIBRARY = Path(sysconfig.get_path("stdlib"))
PACKAGES = ("asyncio", "email", "importlib", "logging", "multiprocessing", "unittest", "http")


def prose(rng, files, characters):
    texts = re.findall(r'"""(.{80,}?)"""', "".join(files.values()), re.DOTALL)
    return " ".join(" ".join(rng.choices(texts, k=40)).split())[:characters]


def numbered(lines, start, length):
    return "\n".join(
        f"{n + 1:6}\t{lines[n]}" for n in range(start, min(len(lines), start + length))
    )


def action(rng, files, path):
    """A tool's name, its arguments and its output."""
    lines = files[path].splitlines()
    start = rng.randrange(len(lines))
    name = rng.choice(re.findall(r"def (\w+)", files[path]) or ["main"])
    kind = rng.choices(["view", "grep", "edit", "test"], [3, 3, 2, 3])[0]
    if kind == "view":
        length = min(450, int(rng.lognormvariate(4, 0.9)))
        arguments = {"command": "view", "path": path, "view_range": [start + 1, start + length]}
        return "editor", arguments, numbered(lines, start, length)
    if kind == "edit":
        old = "\n".join(lines[start : start + rng.randint(2, 12)])
        arguments = {"command": "str_replace", "path": path, "old_str": old, "new_str": old + "\n"}
        return "editor", arguments, f"The file {path} was edited.\n{numbered(lines, start, 15)}"
    if kind == "grep":
        hits = [
            f"{file}:{number}:{line}"
            for file, text in files.items()
            for number, line in enumerate(text.splitlines(), start=1)
            if name in line
        ]
        return "bash", {"command": f"grep -rn {name} ."}, "\n".join(hits[:30])
    tests = [
        f"test_{Path(path).stem}.py::test_{name}_{n} PASSED" for n in range(rng.randint(1, 25))
    ]
    failure = f'Traceback:\n  File "{path}", line {start}, in {name}\nValueError: {lines[start]}'
    output = "\n".join(tests + [failure] * rng.randint(0, 1))
    return "bash", {"command": f"python -m pytest tests/test_{Path(path).stem}.py"}, output


def conversation(seed):
    rng = random.Random(seed)
    package = rng.choice(PACKAGES)
    files = {
        f"/repo/{package}/{path.name}": path.read_text(encoding="utf-8")
        for path in sorted((LIBRARY / package).glob("*.py"))
        if path.stat().st_size > 2_000
    }
    messages = [
        {"role": "system", "content": "You fix bugs. " + prose(rng, files, 4_000)},
        {
            "role": "user",
            "content": "Fix this issue: " + prose(rng, files, rng.randint(2_000, 6_000)),
        },
    ]
    working_set = rng.sample(sorted(files), 3)
    for step in range(rng.randint(30, 100)):
        path = rng.choice(working_set if rng.random() < 0.8 else sorted(files))
        tool, arguments, output = action(rng, files, path)
        function = {"name": tool, "arguments": json.dumps(arguments)}
        call = {"id": f"call_{step}", "type": "function", "function": function}
        thought = prose(rng, files, rng.randint(40, 300))
        messages.append({"role": "assistant", "content": thought, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
    return messages


if __name__ == "__main__":
    with gzip.open(sys.argv[1], "wt", encoding="utf-8") as file:
        for seed in range(20):
            print(json.dumps({"messages": conversation(seed)}), file=file)
