"""How many ids survive an LLM summary, over several sampled summaries of one history.

    python benchmarks/summary_ids.py [--seed 0] [--turns 40] [--budget 1000] [--model local]

The history, the prompt and the length are those of `midfold eval --strategy summary`.
"""

import argparse
import re

from rich.console import Console

from midfold.evals.matching import mentions
from midfold.evals.model import open_cached_model
from midfold.evals.strategies.summary import SummaryStrategy
from midfold.evals.suite import build_suite, statements, turns
from midfold.evals.suite.script import pattern_of
from midfold.formats.message import user_message

SAMPLES, TEMPERATURE = 5, 0.7
SHAPES = (
    *(turns.HEX_ID, turns.CODE, turns.HOST, turns.BUILD, turns.RACK, turns.ORDER),
    *(turns.SILENCE, *statements.TOPICS.values(), *statements.RULES.values()),
)
ID = re.compile("|".join(map(pattern_of, SHAPES)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--turns", type=int, default=40)
    parser.add_argument("--budget", type=int, default=1000)
    parser.add_argument("--model", default="local")
    options = parser.parse_args()
    [case] = build_suite([options.turns], options.seed, histories=1)
    transcript = case.transcript
    with open_cached_model(options.model, None, None, Console(stderr=True)) as model:
        strategy = SummaryStrategy(transcript, options.budget, model)
        older = strategy.older([*transcript.messages, user_message(case.probes[0].question)])
        ids = set(ID.findall(transcript.text(older)))
        print(f"{len(ids)} ids in {transcript.tokens(older):,} tokens; {strategy.length} to write")
        survivors = []
        for sample in range(SAMPLES):
            summary = strategy.summarise(older, temperature=TEMPERATURE, seed=sample)
            survivors.append({value for value in ids if mentions(summary, value)})
            invented = set(ID.findall(summary)) - ids
            print(f"run {sample + 1}: {len(survivors[-1])} kept, {len(invented)} invented")
    print(f"in some run: {len(set.union(*survivors))}")
    print(f"in every run: {len(set.intersection(*survivors))}")


if __name__ == "__main__":
    main()
