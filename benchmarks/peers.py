"""Midfold beside LangChain and pydantic-ai-harness, on an independent ruler.

    python benchmarks/peers.py RULER.py DATA/conversations/*.jsonl.gz [--share 0.25]

The ruler replays conversations under a budget, and defines the columns. The peers are installed
once, in an environment of their own; peer_reducers.py says how each is set up.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs
from peer_reducers import load_ruler, measure
from rich.console import Console
from rich.table import Table

from midfold import Session

PEERS = ("langchain-core==1.9.6", "pydantic-ai-harness==0.81.0", "toktok-rs")
COLUMNS = ("over", "invalid", "lost", "needed", "prefix")


def midfold_reducers(ruler):
    def with_policy(policy):
        def make():
            session = Session(budget=1_000_000, count_tokens=ruler.count, policy=policy)
            return lambda history, budget: session.fit(history, budget=budget).messages

        return make

    return {"Midfold": with_policy(None), "Midfold, head-tail policy": with_policy("head-tail")}


def install_peers(folder):
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if uv := shutil.which("uv"):
        create = [uv, "venv", "--quiet", "--python", sys.executable, folder]
        install = [uv, "pip", "install", "--quiet", "--python", python, *PEERS]
    else:
        create = [sys.executable, "-m", "venv", folder]
        install = [python, "-m", "pip", "install", "--quiet", *PEERS]
    if not python.exists():
        print(f"Installing the peers in {folder}", file=sys.stderr)
        subprocess.run(create, check=True)
    subprocess.run(install, check=True)
    return python


def measure_peers(python, ruler, file, share):
    script = Path(__file__).with_name("peer_reducers.py")
    command = [python, script, ruler, file, str(share)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def show(file, share, results):
    steps = results["Midfold"]["steps"]
    table = Table("", title=f"{file.name}: {steps} steps at a {share:.0%} budget, in percent")
    for column in COLUMNS:
        table.add_column(column, justify="right")
    for name, figures in results.items():
        table.add_row(name, *(f"{figures[column]:.1f}" for column in COLUMNS))
    Console(markup=False).print(table)


def existing_file(text):
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ruler", type=existing_file)
    parser.add_argument("files", nargs="+", type=existing_file)
    parser.add_argument("--share", type=float, default=0.25)
    parser.add_argument(
        "--env", type=Path, default=platformdirs.user_cache_path("midfold") / "peers"
    )
    options = parser.parse_args()
    python, ruler = install_peers(options.env), load_ruler(options.ruler)
    for file in options.files:
        results = measure(ruler, midfold_reducers(ruler), file, options.share)
        results |= measure_peers(python, options.ruler, file, options.share)
        show(file, options.share, results)


if __name__ == "__main__":
    main()
