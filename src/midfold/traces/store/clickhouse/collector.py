"""Reads, in place, the table that the OpenTelemetry Collector's ClickHouse exporter writes.

Its columns are turned into ours in SQL, by the same attribute names that the readers use.
"""

from collections.abc import Iterable, Sequence
from typing import NoReturn

from midfold.store.database import StoreError
from midfold.traces.readers import conventions, usage
from midfold.traces.store.base import Repeat
from midfold.traces.store.clickhouse.own import ANNOTATION_TYPES, LOG_TYPES, SPAN_TYPES
from midfold.traces.store.clickhouse.reading import ClickHouseStore
from midfold.traces.store.clickhouse.server import ClickHouseServer, identifier, literal

_NEEDED = (
    *("Timestamp", "TraceId", "SpanId", "ParentSpanId", "SpanName", "SpanKind", "ServiceName"),
    *("Duration", "StatusCode", "StatusMessage", "SpanAttributes", "ResourceAttributes"),
    *("Events.Timestamp", "Events.Name", "Events.Attributes"),
)
_IS_REQUEST = "SpanAttributes['span.type'] = 'llm_request'"  # Claude Code's


class CollectorStore(ClickHouseStore):
    def __init__(self, server: ClickHouseServer, table: str) -> None:
        _check_table(server, table)
        expressions = _expressions(source=table)
        spans = ", ".join(f"{expressions[column]} AS {column}" for column in SPAN_TYPES)
        empty = map(_no_rows, (LOG_TYPES, ANNOTATION_TYPES))
        super().__init__(server, f"SELECT {spans} FROM ({_reported(server.table(table))})", *empty)
        self._read_only = (
            f"{table} belongs to the Collector, and Midfold only reads it. "
            "To import, label or prune, use a store without ?table= in MIDFOLD_TRACES."
        )

    def repeats(self) -> list[Repeat]:
        return []

    def knows_all_repeats(self) -> bool:
        return True

    def _refuse(self, *arguments: object, **options: object) -> NoReturn:
        raise StoreError(self._read_only)

    annotate = add_repeats = _insert = _delete = _reassign = _drop_repeats = _refuse


def _no_rows(types: dict[str, str]) -> str:
    values = (f"defaultValueOfTypeName('{kind}') AS {column}" for column, kind in types.items())
    return f"SELECT {', '.join(values)} WHERE false"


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
    claude_code = "its_claude_code_kind != ''"
    asked = _first(conventions.CLAUDE_CODE_INPUT)
    said = "Events.Attributes[indexOf(Events.Name, 'tool.output')]"
    answered = _first(conventions.CLAUDE_CODE_OUTPUT, said)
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
        "model": "its_model",
        **_usage(),
        "input": f"coalesce({_first(conventions.INPUT)}, if({claude_code}, {asked}, NULL))",
        "output": f"coalesce({_first(conventions.OUTPUT)}, if({claude_code}, {answered}, NULL))",
        "session_id": _name(conventions.SESSION),
        "user_id": _name(conventions.USER),
        "response_id": _first(conventions.RESPONSE),
        "attributes": "toJSONString(SpanAttributes)",
        "events": f"concat('[', arrayStringConcat({events}, ','), ']')",
        "resource": "toJSONString(ResourceAttributes)",
        "source": literal(source),
        "input_hash": "toInt64(cityHash64(input))",
        "fingerprint": "toInt64(cityHash64(SpanId, SpanName, SpanKind, Timestamp, Duration))",
    }


def _reported(table: str) -> str:
    """The table with each figure picked out once, since ClickHouse plans every mention anew."""
    codex = f"mapContains(SpanAttributes, {literal(conventions.CODEX_TURN)})"
    model = f"coalesce({_first(conventions.MODEL)}, if({codex}, {_first(['model'])}, NULL))"
    operation = f"ifNull({_first(conventions.OPERATION)}, '')"
    figures = [
        f"{model} AS its_model",
        f"lower(replaceAll(ifNull({_first(conventions.KIND)}, ''), '\"', '')) AS its_kind",
        f"lower(splitByChar('.', {operation})[-1]) AS its_operation",
        f"{_claude_code_kind()} AS its_claude_code_kind",
    ]
    for figure, keys in usage.ATTRIBUTES.items():
        text = _first(keys)
        if field := {"sent": "input_tokens", "received": "output_tokens"}.get(figure):
            mlflow = f"SpanAttributes[{literal(conventions.MLFLOW_USAGE)}]"
            own = f"if({_IS_REQUEST}, {_first([field])}, NULL)"
            text = f"coalesce({text}, {own}, JSONExtractRaw({mlflow}, '{field}'))"
        number = (
            f"toFloat64OrNull({text})" if "cost" in figure else f"toInt64(toUInt32OrNull({text}))"
        )
        figures.append(f"{number} AS its_{figure}")
    columns = ", ".join(map(identifier, _NEEDED))
    return f"SELECT {columns}, {', '.join(figures)} FROM {table}"


def _usage() -> dict[str, str]:
    """`readers.usage.settled`, in SQL."""
    sent, received, thought = "its_sent", "its_received", "ifNull(its_thought, 0)"
    cache = "(ifNull(its_read, 0) + ifNull(its_written, 0))"
    unexplained = "ifNull(its_total, 0) - ifNull(its_sent, 0) - ifNull(its_received, 0)"
    is_cache_apart = (
        f"({_IS_REQUEST} AND NOT mapContains(SpanAttributes, 'gen_ai.usage.input_tokens')) OR "
        "(mapContains(SpanAttributes, 'ai.usage.cachedInputTokens') "
        "AND NOT mapContains(SpanAttributes, 'ai.usage.inputTokenDetails.cacheReadTokens') "
        "AND position(SpanAttributes['ai.model.provider'], 'anthropic') > 0)"
    )

    def including(whole: str, part: str, is_apart: str = "false") -> str:
        shows = f"{part} > ifNull({whole}, 0) OR has([{part}, {cache} + {thought}], {unexplained})"
        return f"if({part} > 0 AND ({is_apart} OR {shows}), ifNull({whole}, 0) + {part}, {whole})"

    cost = "coalesce(its_cost, nullIf(ifNull(its_input_cost, 0) + ifNull(its_output_cost, 0), 0))"
    is_call = "coalesce(its_sent, its_received, length(its_model)) IS NOT NULL OR its_kind = 'llm'"
    return {
        "input_tokens": including(sent, cache, is_cache_apart),
        "output_tokens": including(received, thought),
        "cached_tokens": "its_read",
        "cache_write_tokens": "its_written",
        "cache_write_1h_tokens": "its_written_1h",
        "cost": f"if(({is_call}) AND {cost} >= 0 AND {cost} < {usage.MAX_COST}, {cost}, NULL)",
    }


def _claude_code_kind() -> str:
    types, kinds = map(_array, zip(*conventions.CLAUDE_CODE_KINDS.items(), strict=True))
    return f"transform(SpanAttributes['span.type'], {types}, {kinds}, '')"


def _array(values: Iterable[str]) -> str:
    return f"[{', '.join(map(literal, values))}]"


def _name(keys: Sequence[str]) -> str:
    return f"coalesce({_first(keys)}, {_first(keys, 'ResourceAttributes')})"


def _kind() -> str:
    words, kinds = _array(conventions.SYNONYMS), _array(conventions.SYNONYMS.values())
    stated, operation = "its_kind", "its_operation"
    vague = ", ".join(map(literal, sorted(conventions.NO_KIND)))
    return (
        f"multiIf({stated} NOT IN ({vague}), transform({stated}, {words}, {kinds}), "
        f"has({words}, {operation}), transform({operation}, {words}, {kinds}), "
        "its_claude_code_kind != '', its_claude_code_kind, "
        f"mapContains(SpanAttributes, {literal(conventions.CODEX_TURN)}), 'agent', "
        "mapContains(SpanAttributes, 'gen_ai.tool.name'), 'tool', "
        "hasAll(mapKeys(SpanAttributes), ['tool_name', 'call_id']), 'tool', "
        "mapContains(SpanAttributes, 'embedding.model_name'), 'embedding', "
        "its_model IS NOT NULL OR its_sent > 0 OR its_received > 0, 'llm', NULL)"
    )


def _first(keys: Sequence[str], attributes: str = "SpanAttributes") -> str:
    """One expression however many the keys, since a long one is slow to plan."""
    if len(keys) == 1:
        return f"nullIf({attributes}[{literal(keys[0])}], '')"
    present = f"mapFilter((k, v) -> has({_array(keys)}, k) AND v != '', {attributes})"
    return f"nullIf(mapValues(mapSort((k, v) -> indexOf({_array(keys)}, k), {present}))[1], '')"


def _check_table(server: ClickHouseServer, table: str) -> None:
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
