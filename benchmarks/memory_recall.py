"""How much of LoCoMo's evidence memory finds: python -m benchmarks.memory_recall LOCOMO.json

The score is the share of a question's evidence turns among the top 10 hits, averaged over the
questions of categories 1 to 4. A turn is one message, "Speaker: text", and one hit.
"""

import argparse
import json
import re
import sqlite3
from pathlib import Path
from statistics import mean

from midfold.memory import Memory

TUNED_ON = 3  # the first conversations of the file; the others are held out


def plain_bm25(turns):
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE turns USING fts5(text, tokenize='porter unicode61')")
    database.executemany("INSERT INTO turns (rowid, text) VALUES (?, ?)", enumerate(turns))

    def search(question):
        query = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
        sql = "SELECT rowid FROM turns WHERE turns MATCH ? ORDER BY rank LIMIT 10"
        return {position for (position,) in database.execute(sql, [query])}

    return search


def midfold(turns, embeddings=False):
    memory = Memory(embeddings=embeddings)
    memory.index("dialogue", [{"role": "user", "content": turn} for turn in turns])
    return lambda question: {hit.position for hit in memory.search(question, limit=10)}


def shares_found(sample, build):
    sessions = [value for value in sample["conversation"].values() if isinstance(value, list)]
    turns = [turn for session in sessions for turn in session]
    positions = {turn["dia_id"]: position for position, turn in enumerate(turns)}
    search = build([f"{turn['speaker']}: {turn['text']}" for turn in turns])
    for question in sample["qa"]:
        evidence = {positions[id] for id in question["evidence"] if id in positions}
        if evidence and question["category"] <= 4:
            yield len(evidence & search(question["question"])) / len(evidence)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--embeddings", action="store_true", help="also measure the extra")
    arguments = parser.parse_args()
    samples = json.loads(arguments.locomo.read_text(encoding="utf-8"))
    methods = {"plain BM25": plain_bm25, "Midfold": midfold}
    if arguments.embeddings:
        methods["with embeddings"] = lambda turns: midfold(turns, embeddings=True)
    print("tuned on:", *(sample["sample_id"] for sample in samples[:TUNED_ON]))
    for name, build in methods.items():
        shares = [list(shares_found(sample, build)) for sample in samples]
        groups = {"tuned on": shares[:TUNED_ON], "held out": shares[TUNED_ON:], "all": shares}
        pooled = {label: [s for each in group for s in each] for label, group in groups.items()}
        scores = (f"{label} {mean(s):.1%} ({len(s)})" for label, s in pooled.items() if s)
        print(f"{name:16}", *scores, sep="   ")


if __name__ == "__main__":
    main()
