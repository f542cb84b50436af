"""Tool results in the layouts that trace tools use."""

import json
import random

from midfold.evals.probes import Json


def lay_out(chance: random.Random, query: Json, rows: list[Json]) -> str:
    return chance.choice([_as_json, _as_log, _as_table])(query, rows)


def _as_json(query: Json, rows: list[Json]) -> str:
    return json.dumps({**query, "rows": rows})


def _as_log(query: Json, rows: list[Json]) -> str:
    return "\n".join(_pairs(query | row) for row in rows)


def _as_table(query: Json, rows: list[Json]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, *([str(row.get(name, "-")) for name in columns] for row in rows)]
    return "\n".join([_pairs(query), *map(" | ".join, lines)])


def _pairs(record: Json) -> str:
    return " ".join(f"{key}={value}" for key, value in record.items())
