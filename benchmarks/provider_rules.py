"""Do the strict test servers accept every view of histories with server tools, state and media?

    python benchmarks/provider_rules.py [HISTORIES [FIRST_SEED]]

Each history goes through the documented loop, at a budget of 2,000 to 9,000 tokens. A fault is a
view that is refused, is not of the SDK's types or lacks state that is in force,
or `BudgetTooSmall`.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.context.provider_loop import origins, play


def main(count: int = 10_000, first: int = 0) -> int:
    sessions = origins()
    outcomes = [play(seed, sessions) for seed in range(first, first + count)]
    faults = [fault for outcome in outcomes for fault in outcome.faults]
    print(*faults[:20], sep="\n")
    print(f"{count:,} histories, {sum(each.views for each in outcomes):,} views")
    print(f"{sum(each.altered for each in outcomes):,} folded, shrunk or mended")
    print(f"{sum(each.retries for each in outcomes):,} retried after a limit on images")
    print(f"{len(faults):,} faults")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
