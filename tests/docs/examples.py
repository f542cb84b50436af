"""Runs the Python examples of a Markdown page, in order, as one script."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run_examples(page):
    """Return the script's variables. A traceback shows the page's own line numbers.

    A block that is only a fragment is left out by writing its fence as ```py.
    """
    path = ROOT / page
    text = path.read_text(encoding="utf-8")
    blocks = list(BLOCK.finditer(text))
    assert blocks, f"{page} has no Python examples"
    variables = {"__name__": "__main__"}
    for block in blocks:
        padding = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(padding + block[1], path, "exec"), variables)
    return variables
