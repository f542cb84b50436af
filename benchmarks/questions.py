"""How often the analyst is right about real traces, and how long it takes.

    python benchmarks/questions.py DATA/traces [--set held-out] [--only helm] [--model MODEL]

The questions are in questions.yaml, with the SQL that computes each answer from the spans.
"""

import argparse
import asyncio
import os
import re
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from midfold.analyst import events
from midfold.analyst.analyst import Analyst, Workspace
from midfold.analyst.answer import Answer
from midfold.errors import MidfoldError
from midfold.memory import Memory
from midfold.models import open_model
from midfold.store import open_database
from midfold.traces.importing import import_paths
from midfold.traces.store import open_spans

SETS = ("development", "held-out", "agent-runs")
TARGET_SHARE, TARGET_SECONDS = 0.8, 90
NANOSECONDS = {"ms": 1e6, "millisecond": 1e6, "s": 1e9, "second": 1e9}
SMALL_NUMBERS = "zero one two three four five six seven eight nine ten".split()  # noqa: SIM905


@dataclass
class Outcome:
    is_right: bool
    seconds: float
    invented: int  # ids shown as fact that no span holds


def holds(answer, column, value):
    text = answer.text.lower()
    if isinstance(value, list):
        return all(holds(answer, column, each) for each in value)
    if column == "span_id":
        return answer.citations[:1] == (value,)
    if column == "ns":
        said = re.findall(rf"([\d.]*\d) ?({'|'.join(NANOSECONDS)})s?\b", text.replace(",", ""))
        return any(abs(float(n) * NANOSECONDS[unit] - value) < value / 100 for n, unit in said)
    if column == "usd":
        said = re.findall(r"\$([\d.]*\d)", text.replace(",", ""))
        return any(abs(float(amount) - value) < value / 50 for amount in said)
    if isinstance(value, int):
        forms = [str(value), f"{value:,}", *SMALL_NUMBERS[value : value + 1]]
        return any(re.search(rf"(?<![\w.,-]){form}(?![.,]?\w)", text) for form in forms)
    return bool(value and re.search(re.escape(value.lower().rstrip("?.")) + r"s?(?![\w/])", text))


def count_invented(answer, spans):
    """By a rule of its own, so that it does not rest on the check that it measures."""
    ids = re.findall(r"\b(?=[\d-]*[a-f])[0-9a-f][0-9a-f-]{10,}[0-9a-f]\b(?! \[unv)", answer.text)
    haystack = "concat(trace_id, span_id, attributes, events, input, output)"
    sql = f"SELECT count(*) FROM spans WHERE contains({haystack}, '{{}}')"
    return sum(spans.query(sql.format(each)).rows == [(0,)] for each in ids)


def show_step(event):
    if isinstance(event, events.ToolCalled | events.Rejected):
        print(f"    {event}", flush=True)


async def try_question(analyst, question):
    spans = analyst.spans
    blanks = spans.query(question["about"]).rows[0] if "about" in question else ()
    text, truth = question["ask"].format(*blanks), spans.query(question["expect"])
    print(f"  {text}", flush=True)
    start = time.perf_counter()
    try:
        answer = await analyst.ask(text, show_step)
    except MidfoldError as error:
        answer = Answer(str(error))
    seconds = time.perf_counter() - start
    is_right = any(
        all(holds(answer, *cell) for cell in zip(truth.columns, row, strict=True))
        for row in truth.rows
    )
    verdict = "right" if is_right else f"WRONG, expected {truth.rows[0]}"
    print(f"    {answer.text}\n    {verdict}; {seconds:.0f} s", flush=True)
    return Outcome(is_right, seconds, count_invented(answer, spans))


async def try_file(model, path, questions):
    """Each file has a store and a memory of its own, as on a first use."""
    print(path.name)
    with tempfile.TemporaryDirectory() as folder, open_spans(folder) as spans:
        import_paths(spans, [path])
        database = open_database(None)
        analyst = Analyst(Workspace(model, spans, database, Memory(database)))
        return [await try_question(analyst, question) for question in questions]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("traces", type=Path)
    parser.add_argument("--set", default="development", choices=SETS)
    parser.add_argument("--only", default="", help="a pattern for the files to ask about")
    parser.add_argument("--model", default="local")
    options = parser.parse_args()
    files = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())[options.set]
    outcomes = []
    with tempfile.TemporaryDirectory() as home:
        os.environ["MIDFOLD_HOME"] = home
        with open_model(options.model) as model:
            for name, questions in files.items():
                if re.search(options.only, name):
                    outcomes += asyncio.run(try_file(model, options.traces / name, questions))
    right, invented = sum(o.is_right for o in outcomes), sum(o.invented for o in outcomes)
    seconds = [outcome.seconds for outcome in outcomes]
    print(
        f"{right} of {len(outcomes)} right; median {statistics.median(seconds):.0f} s, "
        f"longest {max(seconds):.0f} s; {invented} invented ids shown as fact"
    )
    is_met = right >= TARGET_SHARE * len(outcomes) and statistics.median(seconds) <= TARGET_SECONDS
    sys.exit(not is_met or invented > 0)


if __name__ == "__main__":
    main()
