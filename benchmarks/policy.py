"""Fits the default policy's weights, and measures what each signal adds.

    python benchmarks/policy.py fit RULER.py DATA/conversations/*.jsonl.gz
    python benchmarks/policy.py ablate RULER.py DATA/conversations/*.jsonl.gz

The ruler scores the 40 longest conversations of each file, so the weights are fitted on the others.
`fit` rewrites the policy's weights.py. `ablate` refits without each signal and runs the ruler.
"""

import argparse
import gzip
import json
from pathlib import Path

import numpy as np
from peer_reducers import load_ruler

from midfold import Session
from midfold.context.core.log import Log
from midfold.context.policies import weights as weights_module
from midfold.context.policies.default import DefaultPolicy
from midfold.context.policies.signals import SIGNALS, Features, Signals
from midfold.formats import get_format

SCORED_BY_RULER = 40
HORIZON = 16  # messages ahead in which a value counts as needed: about the life of a note
# The fit is drawn towards these, so a signal that the data seldom shows keeps a sensible weight.
PRIOR = {
    "bias": -4.0,
    "in_error": 1.0,
    "recalled": 1.5,
    "age": -0.3,
    "id_like": 1.0,
    "argument_key": 1.0,
}
PRIOR_STRENGTH = 40.0


def examples(ruler, messages):
    """At each step, the features of every earlier value, and whether a call soon used it."""
    log = Log(get_format("openai"), ruler.count)
    for now in range(4, len(messages)):
        if messages[now]["role"] != "assistant":
            continue
        log.follow(messages[:now])
        needed = {value for m in messages[now : now + HORIZON] for value in ruler.arguments_of(m)}
        signals = Signals(log.entries[1:], ())
        # A value that recurs is one example, at its newest place outside a user's own words.
        rows = {
            value: row
            for entry in log.entries[1:]
            if not entry.is_request
            for _, features in signals.of(entry)
            for (_, value), row in features.items()
        }
        yield from ((row, len(value) >= 3 and value in needed) for value, row in rows.items())


def training_set(ruler, files):
    """Features, labels, and a share for each example that gives every file an equal say."""
    sets = []
    for file in files:
        with gzip.open(file, "rt", encoding="utf-8") as lines:
            conversations = sorted(
                (json.loads(line)["messages"] for line in lines), key=ruler.tokens
            )
        sets.append([row for c in conversations[:-SCORED_BY_RULER] for row in examples(ruler, c)])
    total = sum(map(len, sets))
    rows = [(*row, total / len(sets) / len(part)) for part in sets for row in part]
    return [np.array(column, float) for column in zip(*rows, strict=True)]


def fit(features, labels, shares, without=()):
    """Logistic regression by Newton's method."""
    used = np.array([name not in without for name in Features._fields])
    prior = np.array([PRIOR.get(name, 0) for name in Features._fields]) * used
    features, weights = features * used, prior.copy()
    for _ in range(30):
        chance = 1 / (1 + np.exp(-features @ weights))
        slope = features.T @ (shares * (chance - labels)) + PRIOR_STRENGTH * (weights - prior)
        curvature = (features.T * (shares * chance * (1 - chance))) @ features
        step = np.linalg.solve(curvature + PRIOR_STRENGTH * np.eye(len(prior)), slope)
        weights -= step / max(1, np.abs(step).max())
    return Features(*(round(float(weight), 2) for weight in weights))


def write(weights):
    path = Path(weights_module.__file__)
    rows = "".join(f"    {name}={value},\n" for name, value in weights._asdict().items())
    start = path.read_text().partition("WEIGHTS = ")[0]
    path.write_text(f"{start}WEIGHTS = Features(\n{rows})\n")
    print(weights)


def score(ruler, file, weights):
    def make():
        session = Session(1_000_000, count_tokens=ruler.count, policy=DefaultPolicy(weights))
        return lambda history, budget: session.fit(history, budget=budget).messages

    return ruler.measure(file, make, 0.25)


def ablate(ruler, files, data):
    cases = {"all signals": (), **{f"without {name}": parts for name, parts in SIGNALS.items()}}
    cases["no signal"] = Features._fields[1:]
    for name, without in cases.items():
        weights = fit(*data, without)
        figures = (f"{file.name} {score(ruler, file, weights)['needed']}" for file in files)
        print(f"{name:24}needed: {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=("fit", "ablate"))
    parser.add_argument("ruler", type=Path)
    parser.add_argument("files", nargs="+", type=Path)
    options = parser.parse_args()
    ruler = load_ruler(options.ruler)
    data = training_set(ruler, options.files)
    if options.action == "fit":
        write(fit(*data))
    else:
        ablate(ruler, options.files, data)
