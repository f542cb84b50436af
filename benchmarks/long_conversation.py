"""200 turns about one trace file, against a server that rejects invalid or oversized requests.

    python -m benchmarks.long_conversation TRACE_FILE

The model is scripted. It runs twice: with the window as declared, and with a real window a quarter
smaller than that.
"""

import argparse
import asyncio
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from midfold import Memory
from midfold.analyst.analyst import Workspace
from midfold.models import open_model
from midfold.store import open_database
from midfold.traces.importing import import_paths
from midfold.traces.store import open_spans
from tests.analyst.long_conversation import converse
from tests.support.provider import Provider

WINDOW = 8_192


def run(path, real_window, turns):
    with (
        tempfile.TemporaryDirectory() as folder,
        open_spans(Path(folder, "traces")) as spans,
        closing(open_database(Path(folder, "store.db"))) as database,
        Provider(window=real_window) as provider,
        open_model("openai:scripted", provider.openai_url, WINDOW) as model,
    ):
        import_paths(spans, [path])
        workspace = Workspace(model, spans, database, Memory(database))
        start = time.perf_counter()
        record = asyncio.run(converse(workspace, provider, turns))
        seconds = time.perf_counter() - start
    print(
        f"real window {real_window:,}: {len(record.failures)} failures in {turns} turns, "
        f"{record.recalled} of them recalls; {len(provider.invalid)} invalid requests, "
        f"{len(provider.overflows)} overflows; "
        f"largest request {max(request.tokens for request in provider.accepted):,}, "
        f"history {record.views[-1].history_tokens:,} tokens; {seconds / turns:.2f} s a turn",
        *record.failures,
        sep="\n",
    )
    return not record.failures and not provider.invalid


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("path", type=Path)
    parser.add_argument("--turns", type=int, default=200)
    options = parser.parse_args()
    passed = [run(options.path, window, options.turns) for window in (WINDOW, WINDOW * 3 // 4)]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
