"""How often the first suspect is the faulty service, on labelled incidents.

    python benchmarks/incidents.py DATA/incidents [--set tuned] [--list]
    python benchmarks/incidents.py DATA/incidents --scale FOLDER [--spans 1000000]
    python benchmarks/incidents.py DATA/incidents --ask [--model MODEL]

DATA/incidents holds a folder for each capture, with spans.parquet and maybe logs.parquet, and
cases.json. A third of the incidents, the first by the SHA-256 of their names, is held back: no
constant was set on them. `--scale` leaves its files in FOLDER, and a later run reuses them.
"""

import argparse
import asyncio
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from functools import cache
from pathlib import Path
from random import Random

import duckdb

from midfold.traces.analysis import scan
from midfold.traces.analysis.changes.diagnosis import diagnose
from midfold.traces.analysis.changes.sentences import title
from midfold.traces.importing import import_paths
from midfold.traces.store import open_spans

MODES = ("baseline", "spans alone", "sick last", "sick first")
LATENCY_FAULTS = ("cpu_consumed", "cpu_contention", "network_delay")
QUESTION = "Which service is the root cause of this incident?"
SHUFFLES = 5
TIMES = {"spans": ("start_time", "end_time"), "logs": ("time",)}


def read_cases(data):
    cases = json.loads((data / "cases.json").read_text())
    cases.sort(key=lambda case: hashlib.sha256(case["incident"].encode()).hexdigest())
    held = round(len(cases) / 3)
    return [case | {"set": "held" if at < held else "tuned"} for at, case in enumerate(cases)]


def follow(first, second, folder):
    """Write the second capture as if it began when the first one's last trace had started."""
    folder.mkdir()
    [(shift,)] = duckdb.sql(
        f"SELECT (SELECT max(start_time) FROM '{first}/spans.parquet') + 1 - min(start_time) "
        f"FROM '{second}/spans.parquet'"
    ).fetchall()
    for file in second.glob("*.parquet"):
        moved = ", ".join(f"{column} + {shift} AS {column}" for column in TIMES[file.stem])
        duckdb.sql(f"COPY (SELECT * REPLACE ({moved}) FROM '{file}') TO '{folder / file.name}'")
    return folder


def named(diagnosis):
    return [suspect.service for suspect in diagnosis.suspects] if diagnosis else []


@cache
def stored(capture, folder):
    """A store of the capture's spans, to copy for each of its incidents, and its traces."""
    with open_spans(folder / capture.name) as store:
        return folder / capture.name, import_paths(store, [capture / "spans.parquet"]).trace_ids


def suspects_by_mode(data, case, folder):
    healthy, work = data / case["healthy"], folder / case["incident"]
    original, healthy_ids = stored(healthy, folder)
    shutil.copytree(original, work / "store")
    incident = follow(healthy, data / case["incident"], work / "incident")
    with open_spans(work / "store") as store:
        before = store.within(healthy_ids)
        after = store.within(import_paths(store, [incident / "spans.parquet"]).trace_ids)
        found = dict.fromkeys(("baseline", "spans alone"), named(diagnose(after, before)))
        if (incident / "logs.parquet").exists():
            import_paths(store, [healthy / "logs.parquet", incident / "logs.parquet"])
            found["baseline"] = named(diagnose(after, before))
        found["sick last"] = named(diagnose(store))
    with open_spans(work / "reversed") as store:
        import_paths(store, [incident, follow(incident, healthy, work / "healthy")])
        return found | {"sick first": named(diagnose(store))}


def measure_incidents(data, cases, folder, is_listed):
    ranks = defaultdict(list)
    for case in cases:
        found = suspects_by_mode(data, case, folder)
        if is_listed:
            print(*case.values(), found, flush=True)
        rank = [
            [*found[mode], *[None] * 3, case["service"]].index(case["service"]) for mode in MODES
        ]
        for group in ("all", case["set"], case["fault"], f"{case['fault']}, {case['set']}"):
            ranks[group].append(rank)
    print(f"{'first / in the first three':28}{'cases':>6}", *(f"{mode:>12}" for mode in MODES))
    for group, rows in sorted(ranks.items()):
        columns = zip(*rows, strict=True)
        cells = (f"{each.count(0)} / {sum(rank < 3 for rank in each)}" for each in columns)
        print(f"{group:28}{len(rows):6}", *(f"{cell:>12}" for cell in cells))


def shuffled(capture, seed, folder):
    """The same traces, which trade their starts at random, so that any moment found is chance."""
    folder.mkdir()
    shifts = f"""
        WITH starts AS (
            SELECT trace_id, min(start_time) AS began, row_number() OVER (ORDER BY began) AS place,
                row_number() OVER (ORDER BY md5(trace_id || {seed})) AS drawn
            FROM '{capture}/spans.parquet' GROUP BY trace_id)
        SELECT a.trace_id, b.began - a.began AS shift
        FROM starts a JOIN starts b ON a.drawn = b.place"""
    for file in capture.glob("*.parquet"):
        moved = ", ".join(f"{column} + shift AS {column}" for column in TIMES[file.stem])
        rows = f"SELECT f.* REPLACE ({moved}) FROM '{file}' f JOIN ({shifts}) USING (trace_id)"
        duckdb.sql(f"COPY ({rows}) TO '{folder / file.name}'")
    return folder


def false_moments(capture):
    found = 0
    for seed in range(SHUFFLES):
        with tempfile.TemporaryDirectory() as folder, open_spans(Path(folder) / "store") as store:
            import_paths(store, [shuffled(capture, seed, Path(folder) / "capture")])
            found += bool(diagnose(store))
    return found


def measure_healthy(capture):
    with tempfile.TemporaryDirectory() as folder, open_spans(folder) as store:
        import_paths(store, [capture])
        ids = [trace.trace_id for trace in store.traces(order="earliest")]
        orders = [ids, *(Random(seed).sample(ids, len(ids)) for seed in range(2))]
        halves = [(order[: len(ids) // 2], order[len(ids) // 2 :]) for order in orders]
        alarms = [
            named(diagnose(store.within(one), store.within(other)))
            for pair in halves
            for one, other in (pair, pair[::-1])
        ]
        print(
            f"{capture.name}: suspects in {sum(map(bool, alarms[:2]))} of 2 halves by time and "
            f"{sum(map(bool, alarms[2:]))} of 4 at random, and {false_moments(capture)} of "
            f"{SHUFFLES} shuffles. Alone: findings {[finding.kind for finding in scan(store)]}"
        )
        alone = diagnose(store)
        for suspect in alone.suspects if alone else ():
            print(f"  suspect {suspect.service}: {title(suspect)}")


def repeat(capture, spans, folder):
    """The capture again and again, under new trace ids and at later times."""
    folder.mkdir(parents=True)
    [(size,)] = duckdb.sql(f"SELECT count(*) FROM '{capture}/spans.parquet'").fetchall()
    for file in capture.glob("*.parquet"):
        moved = ", ".join(
            f"{column} + copy * 60000000000 AS {column}" for column in TIMES[file.stem]
        )
        duckdb.sql(
            f"COPY (SELECT f.* REPLACE (md5(trace_id || copy) AS trace_id, {moved}) "
            f"FROM range({-(-spans // size)}) copies(copy), '{file}' f) TO '{folder / file.name}'"
        )


def run_measured(arguments, home):
    """The memory is that of the command and the process that runs its SQL, together."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("MIDFOLD_")}
    started, peak, before = time.perf_counter(), 0, sum(os.times()[2:4])
    with tempfile.TemporaryFile() as output:
        command = [sys.executable, "-m", "midfold", *arguments, "--json"]
        process = subprocess.Popen(command, env=env | {"MIDFOLD_HOME": str(home)}, stdout=output)
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(0.05)
        assert process.returncode == 0
        seconds, cpu = time.perf_counter() - started, sum(os.times()[2:4]) - before
        output.seek(0)
        return json.load(output), f"{seconds:.1f} s, {cpu:.1f} CPU-s, peak {peak / 1e6:,.0f} MB"


def resident_bytes(pid):
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:  # It has just ended.
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") + sum(map(resident_bytes, children))


def measure_scale(data, cases, folder, spans):
    case = next(case for case in cases if (data / case["incident"] / "logs.parquet").exists())
    if not (folder / "home").exists():
        for side in ("healthy", "incident"):
            shutil.rmtree(folder / side, ignore_errors=True)
            repeat(data / case[side], spans // 2, folder / side)
        sides = [str(folder / side) for side in ("healthy", "incident")]
        print("import:", *run_measured(["import", *sides], folder / "home"))
    condition = f"source = '{(folder / 'healthy').absolute()}'"
    report, cost = run_measured(["scan", "--baseline-where", condition], folder / "home")
    counted = sum(report["compared"][side]["totals"]["spans"] for side in ("before", "after"))
    first = report["suspects"][0]["service"]
    print(f"scan of {counted:,} spans: {cost}. First suspect {first}; faulty {case['service']}")


def measure_answers(data, cases, model_name, base_url):
    """An answer is right if the faulty service is the first service that it names."""
    from midfold.analyst.analyst import Analyst, Workspace
    from midfold.analyst.conversations import Conversations
    from midfold.models import open_model
    from midfold.store import open_database

    right, chosen = 0, [case for case in cases if case["fault"] in LATENCY_FAULTS][:10]
    with open_model(model_name, base_url) as model, asyncio.Runner() as runner:
        for case in chosen:
            with (
                tempfile.TemporaryDirectory() as folder,
                open_spans(folder) as store,
                closing(open_database(Path(folder) / "conversations.db")) as database,
            ):
                sides = [
                    import_paths(store, [data / case[side]]) for side in ("incident", "healthy")
                ]
                Conversations(database).open("incident")
                Conversations(database).regroup("incident", *(side.trace_ids for side in sides))
                started = time.perf_counter()
                analyst = Analyst(Workspace(model, store, database), "incident")
                answer = runner.run(analyst.ask(QUESTION)).text
                services = "|".join(re.escape(group.value) for group in store.groups("service"))
            first = re.search(rf"(?<![\w.-])({services})(?![\w-])", answer, re.IGNORECASE)
            is_right = bool(first) and first[0].lower() == case["service"].lower()
            right += is_right
            seconds = time.perf_counter() - started
            print("right" if is_right else "WRONG", *case.values(), f"{seconds:.0f} s: {answer}")
    print(f"{right} of {len(chosen)} answers name the faulty service first")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", choices=("tuned", "held"))
    parser.add_argument("--list", action="store_true", help="print each incident's suspects")
    parser.add_argument("--scale", type=Path, metavar="FOLDER")
    parser.add_argument("--spans", type=int, default=1_000_000)
    parser.add_argument("--ask", action="store_true", help="ask a model about 10 latency incidents")
    parser.add_argument("--model", default="local")
    parser.add_argument("--base-url")
    options = parser.parse_args()
    cases = [case for case in read_cases(options.data) if options.set in (None, case["set"])]
    if options.scale:
        measure_scale(options.data, cases, options.scale, options.spans)
    elif options.ask:
        measure_answers(options.data, cases, options.model, options.base_url)
    else:
        with tempfile.TemporaryDirectory() as folder:
            measure_incidents(options.data, cases, Path(folder), options.list)
        for name in sorted({case["healthy"] for case in cases}):
            measure_healthy(options.data / name)


if __name__ == "__main__":
    main()
