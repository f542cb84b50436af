"""Finds the masking baseline's best settings, on the same recordings that it is compared on.

python benchmarks/masking_shares.py RECORDING... [--budget 32000]
"""

import argparse
from pathlib import Path

from midfold.evals.inputs import load_cases
from midfold.evals.replay.figures import KEPT, Replay
from midfold.evals.replay.meter import Meter
from midfold.evals.replay.needs import needs_of
from midfold.evals.strategies.masking import Masking

# Together they are what a batch leaves, so higher ones keep more and break the cache more often.
SHARES = [(0.3, 0.3), (0.45, 0.15), (0.3, 0.4), (0.5, 0.2), (0.6, 0.1), (0.4, 0.4), (0.6, 0.2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--budget", type=int, default=32_000)
    options = parser.parse_args()
    transcripts = [case.transcript for case in load_cases(options.files, {}, None, False)]
    needs = list(map(needs_of, transcripts))
    for whole, cleared in SHARES:
        replay = Replay()
        for transcript, needed in zip(transcripts, needs, strict=True):
            strategy = Masking(transcript, options.budget)
            strategy.whole_share, strategy.cleared_share = whole, cleared
            meter = Meter(strategy, needed, replay)
            for loaded in needed:
                meter.send(loaded)
        figures = (f"{name} {replay.share(name) or 0:.1f}" for name in (*KEPT, "price"))
        print(f"whole {whole}, cleared {cleared}:", *figures, flush=True)


if __name__ == "__main__":
    main()
