"""Reads, in place, the table that the OpenTelemetry Collector's ClickHouse exporter writes.

Its columns are turned into ours in SQL, by the same attribute names that the readers use.
"""

from collections.abc import Iterable, Sequence

from midfold.store.database import StoreError
from midfold.traces.readers import conventions
from midfold.traces.store.base import Annotation
from midfold.traces.store.clickhouse.own import ANNOTATION_TYPES, SPAN_TYPES
from midfold.traces.store.clickhouse.reading import ClickHouseStore
from midfold.traces.store.clickhouse.server import Server, literal
from midfold.traces.store.rows import Row

_NEEDED = (
    *("Timestamp", "TraceId", "SpanId", "ParentSpanId", "SpanName", "SpanKind", "ServiceName"),
    *("Duration", "StatusCode", "StatusMessage", "SpanAttributes", "ResourceAttributes"),
    *("Events.Timestamp", "Events.Name", "Events.Attributes"),
)


class CollectorStore(ClickHouseStore):
    def __init__(self, server: Server, table: str) -> None:
        _check_table(server, table)
        expressions = _expressions(source=table)
        spans = ", ".join(f"{expressions[column]} AS {column}" for column in SPAN_TYPES)
        labels = ", ".join(
            f"defaultValueOfTypeName('{kind}') AS {column}"
            for column, kind in ANNOTATION_TYPES.items()
        )
        super().__init__(
            server, f"SELECT {spans} FROM {server.table(table)}", f"SELECT {labels} WHERE false"
        )
        self._read_only = (
            f"{table} belongs to the Collector, and Midfold only reads it. "
            "To import, label or prune, use a store without ?table= in MIDFOLD_TRACES."
        )

    def annotate(self, annotations: Iterable[Annotation]) -> None:
        raise StoreError(self._read_only)

    def _insert(self, batch: list[Row]) -> list[Row]:
        raise StoreError(self._read_only)

    def _delete(self, condition: str) -> None:
        raise StoreError(self._read_only)


def _expressions(source: str) -> dict[str, str]:
    """Older exporters write SPAN_KIND_SERVER and STATUS_CODE_ERROR; newer, Server and Error."""
    role = "replaceOne(lower(SpanKind), 'span_kind_', '')"
    exceptions = "arrayMap(each -> each['exception.message'], Events.Attributes)"
    exception = f"if(is_error, arrayLast(text -> text != '', {exceptions}), '')"
    events = (
        """arrayMap((title, at, details) -> concat('{"name":', toJSONString(title), """
        """',"time_ns":', toString(toUnixTimestamp64Nano(at)), """
        """',"attributes":', toJSONString(details), '}'), """
        "Events.Name, Events.Timestamp, Events.Attributes)"
    )
    return {
        "trace_id": "TraceId",
        "span_id": "SpanId",
        "parent_id": "nullIf(ParentSpanId, '')",
        "name": "SpanName",
        "service": "nullIf(ServiceName, '')",
        "kind": f"coalesce({_kind()}, nullIf(nullIf({role}, 'unspecified'), ''), 'internal')",
        "start_ns": "toUnixTimestamp64Nano(Timestamp)",
        # A span that never ended is given the time from its start back to 1970.
        "duration_ns": "nullIf(toInt64(Duration), -start_ns)",
        "is_error": "toBool(StatusCode IN ('Error', 'STATUS_CODE_ERROR'))",
        "status_message": f"nullIf(if(StatusMessage = '', {exception}, StatusMessage), '')",
        "model": _first(conventions.MODEL),
        "input_tokens": f"toInt64OrNull({_first(conventions.INPUT_TOKENS)})",
        "output_tokens": f"toInt64OrNull({_first(conventions.OUTPUT_TOKENS)})",
        "input": _first(conventions.INPUT),
        "output": _first(conventions.OUTPUT),
        "attributes": "toJSONString(SpanAttributes)",
        "events": f"concat('[', arrayStringConcat({events}, ','), ']')",
        "resource": "toJSONString(ResourceAttributes)",
        "source": literal(source),
        "input_hash": "toInt64(cityHash64(input))",
        "fingerprint": "toInt64(cityHash64(SpanId, SpanName, SpanKind, Timestamp, Duration))",
    }


def _kind() -> str:
    words = f"[{', '.join(map(literal, conventions.SYNONYMS))}]"
    kinds = f"[{', '.join(map(literal, conventions.SYNONYMS.values()))}]"
    stated = f"lower(trim(BOTH '\"' FROM ifNull({_first(conventions.KIND)}, '')))"
    operation = f"lower(splitByChar('.', ifNull({_first(conventions.OPERATION)}, ''))[-1])"
    vague = ", ".join(map(literal, sorted(conventions.NO_KIND)))
    return (
        f"multiIf({stated} NOT IN ({vague}), transform({stated}, {words}, {kinds}), "
        f"has({words}, {operation}), transform({operation}, {words}, {kinds}), "
        "mapContains(SpanAttributes, 'gen_ai.tool.name'), 'tool', "
        "mapContains(SpanAttributes, 'embedding.model_name'), 'embedding', "
        "model IS NOT NULL, 'llm', NULL)"
    )


def _first(keys: Sequence[str]) -> str:
    values = (f"nullIf(SpanAttributes[{literal(key)}], '')" for key in keys)
    return f"coalesce({', '.join(values)})"


def _check_table(server: Server, table: str) -> None:
    columns = server.rows(
        "SELECT name, type FROM system.columns "
        f"WHERE database = {literal(server.database)} AND table = {literal(table)}"
    )
    types = dict(columns)
    place = f"{server.database}.{table} at {server.address.name}"
    if not types:
        raise StoreError(f"There is no table {place}. Check the database and ?table= in the URL.")
    if missing := [column for column in _NEEDED if column not in types]:
        raise StoreError(f"{place} is not the Collector's table: it lacks {', '.join(missing)}.")
    if not types["SpanAttributes"].startswith("Map("):
        raise StoreError(
            f"{place} has the exporter's JSON schema. Midfold reads its default one, with maps."
        )
