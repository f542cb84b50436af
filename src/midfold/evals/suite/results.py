"""Tool results in the layouts that trace tools use."""

import json
import random

from midfold.evals.probes import Json


def lay_out(chance: random.Random, query: Json, rows: list[Json]) -> str:
    layout = chance.choice(["json", "log", "table"])
    if layout == "json":
        return json.dumps({**query, "rows": rows})
    if layout == "log":
        return "\n".join(_pairs(query | row) for row in rows)
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, *([str(row.get(name, "-")) for name in columns] for row in rows)]
    return "\n".join([_pairs(query), *map(" | ".join, lines)])


def _pairs(record: Json) -> str:
    return " ".join(f"{key}={value}" for key, value in record.items())
