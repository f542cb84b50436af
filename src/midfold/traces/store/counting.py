"""The spans as they are read: each model call with its tokens and cost on one row.

Frameworks repeat a call's usage on its wrapper, sum it on the agent above, or trace it twice. The
spans concerned may arrive in any order, or lie in a table that is not ours, so this is settled on
reading, in SQL that DuckDB and ClickHouse both speak. ClickHouse lets an alias hide a column, so
each step gives its results new names. It also plans `chosen` anew at each mention: keep those few.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import ClassVar, Protocol

from midfold.traces.prices import DAY_NS, Price, prices
from midfold.traces.store.rows import MAX_INTEGER, STORED_COLUMNS

CLOCK_TOLERANCE_NS = 1_000_000
# What a gateway or a reply adds to a model's name: a provider before it, or a date after it.
_MODEL_AFFIXES = r"^.*/|-[0-9-]{8,10}$"
_HAS_USAGE = "(input_tokens > 0 OR output_tokens > 0 OR cost > 0)"
_END = f"coalesce(start_ns + duration_ns, {MAX_INTEGER})"
_DETAILS = ("model", "cached_tokens", "cache_write_tokens", "cache_write_1h_tokens", "cost")
_READS_USAGE = re.compile(
    r"tokens|cost|kind|model|session_id|user_id|columns|(?<!count\()\*|^(?!\s*(select|with)\s)",
    re.IGNORECASE,
)


class Dialect(Protocol):
    inlined: ClassVar[str]

    def one_of(self, column: str, values: list[str]) -> str: ...
    def replaced(self, expression: str, pattern: str, replacement: str) -> str: ...


def may_read_usage(query: str) -> bool:
    """Whether a query names a column that counting changes, or takes columns unnamed."""
    return bool(_READS_USAGE.search(query))


def survey(traces: str) -> str:
    """A SELECT of the models of the spans that counting can change, NULL among them.

    With each, whether a span may repeat another or lack something. If none does, less is needed.
    """
    others = " OR ".join(
        f"{name} IS NOT NULL" for name in ("input_tokens", "output_tokens", "session_id", "user_id")
    )
    return f"""
        SELECT model, countIf(has_usage AND is_tangled) > 0 FROM (
            SELECT model, has_usage, model IS NULL OR kind NOT IN ('llm', 'embedding')
                OR (row_number() OVER by_start > 1 AND start_ns < max({_END}) OVER earlier)
                OR count(response_id) OVER (PARTITION BY trace_id, response_id) > 1
                OR (trace_id, coalesce(parent_id, '')) IN (
                    SELECT trace_id, span_id FROM stored WHERE {traces} AND {_HAS_USAGE}
                ) AS is_tangled
            FROM (
                SELECT trace_id, parent_id, kind, model, response_id, start_ns, duration_ns,
                    coalesce({_HAS_USAGE}, false) AS has_usage
                FROM stored WHERE {traces} AND ({_HAS_USAGE} OR model IS NOT NULL OR {others})
            ) WINDOW by_start AS (PARTITION BY trace_id, has_usage ORDER BY start_ns, duration_ns),
                earlier AS (
                    PARTITION BY trace_id, has_usage ORDER BY start_ns, duration_ns
                    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
        ) GROUP BY model"""


def counted(sql: Dialect, traces: str, models: Iterable[str], is_tangled: bool) -> str:
    """A SELECT of STORED_COLUMNS, for the whole traces that the condition `traces` picks."""
    calls = _untangled(sql) if is_tangled else _AS_REPORTED
    is_call = "c.call_kind IS NOT NULL"
    columns = {column: f"s.{column}" for column in STORED_COLUMNS} | {
        "kind": "coalesce(c.call_kind, s.kind)",
        **{column: f"c.call_{column}" for column in ("input_tokens", "output_tokens", *_DETAILS)},
        "model": f"CASE WHEN {is_call} THEN c.call_model ELSE s.model END",
        "session_id": "coalesce(s.session_id, t.only_session)",
        "user_id": "coalesce(s.user_id, t.only_user)",
    }
    return f"""
        WITH chosen AS {sql.inlined} (SELECT * FROM stored WHERE {traces}),
        reported AS ({_REPORTED})
        SELECT {", ".join(f"{value} AS {column}" for column, value in columns.items())}
        FROM chosen s
        LEFT JOIN ({_priced(calls, _list_price(sql, models))}) c
            ON s.trace_id = c.trace_id AND s.fingerprint = c.fingerprint
        LEFT JOIN (
            SELECT trace_id, {_only("session_id")} AS only_session, {_only("user_id")} AS only_user
            FROM chosen WHERE session_id IS NOT NULL OR user_id IS NOT NULL GROUP BY trace_id
        ) t ON s.trace_id = t.trace_id"""


def _only(column: str) -> str:
    return f"CASE WHEN min({column}) = max({column}) THEN min({column}) END"


_REPORTED = f"""
    SELECT trace_id, fingerprint, span_id, parent_id, name, kind, response_id, start_ns,
        {_END} AS end_ns, input_tokens, output_tokens,
        coalesce(input_tokens, 0) AS sent, coalesce(output_tokens, 0) AS received,
        {", ".join(_DETAILS)}
    FROM chosen WHERE {_HAS_USAGE}"""

_CHILDREN = """
    SELECT trace_id, parent_id AS parent, count(*) AS children,
        sum(coalesce(input_tokens, 0)) AS their_sent,
        sum(coalesce(output_tokens, 0)) AS their_received,
        countIf(kind = 'llm' AND (input_tokens > 0 OR output_tokens > 0)) AS their_calls,
        countIf(kind != 'embedding' AND (input_tokens > 0 OR output_tokens > 0)) AS their_reports
    FROM chosen WHERE parent_id != span_id GROUP BY trace_id, parent_id"""

# The start of each call (edge 0), and the start (-1) and end (1) of each span that has children.
# A call's tools may call a model too, so a call is a wrapper only if the figures say so.
_MOMENTS = f"""
    SELECT r.trace_id AS trace_id, fingerprint, kind, sent, received, edge,
        CASE WHEN edge = 1 THEN greatest(start_ns, end_ns - 1) ELSE start_ns END AS moment,
        CASE WHEN edge = 0 THEN sent ELSE 0 END AS more_sent,
        CASE WHEN edge = 0 THEN received ELSE 0 END AS more_received,
        (kind = 'llm' AND their_calls > 0)
            OR (kind NOT IN ('llm', 'embedding') AND their_reports > 0)
            OR (sent > 0 AND their_sent = sent AND their_received = received) AS repeats_children
    FROM reported r
    LEFT JOIN ({_CHILDREN}) c ON r.trace_id = c.trace_id AND r.span_id = c.parent
    CROSS JOIN (SELECT -1 AS edge UNION ALL SELECT 0 UNION ALL SELECT 1) edges
    WHERE CASE WHEN edge = 0 THEN kind = 'llm' ELSE children > 0 END"""

# The calls that start during a span used a running total at its end, less that at its start.
# Time stands in for descent at any depth, which would take a recursive query.
_WRAPPER_KEYS = f"""
    SELECT trace_id, fingerprint, true AS wraps FROM (
        SELECT *, sum(more_sent) OVER so_far * edge AS sent_within,
            sum(more_received) OVER so_far * edge AS received_within
        FROM ({_MOMENTS})
        WINDOW so_far AS (PARTITION BY trace_id ORDER BY moment, edge ROWS UNBOUNDED PRECEDING)
    ) WHERE edge != 0 GROUP BY trace_id, fingerprint, kind, sent, received, repeats_children
    HAVING repeats_children
        OR (kind NOT IN ('llm', 'embedding') AND sum(sent_within) + sum(received_within) > 0)
        OR (sent > 0 AND sum(sent_within) = 2 * sent AND sum(received_within) = 2 * received)"""

_WRAPPERS = f"""
    SELECT r.trace_id AS trace_id, r.fingerprint AS fingerprint, span_id, parent_id, name, kind,
        response_id, start_ns, end_ns, input_tokens, output_tokens, sent, received,
        {", ".join(_DETAILS)}, coalesce(wraps, false) AS is_wrapper
    FROM reported r
    LEFT JOIN ({_WRAPPER_KEYS}) w ON r.trace_id = w.trace_id AND r.fingerprint = w.fingerprint"""

# Some servers give every reply one id, so the times or the figures must agree as well.
_SAME_RESPONSE = f"""
    SELECT *, is_wrapper OR (
        response_id IS NOT NULL AND row_number() OVER fullest > 1 AND (
            (start_ns < first_value(end_ns) OVER fullest
                AND end_ns > first_value(start_ns) OVER fullest
                AND (received = first_value(received) OVER fullest
                    OR name != first_value(name) OVER fullest))
            OR (sent = first_value(sent) OVER fullest
                AND received = first_value(received) OVER fullest
                AND name != first_value(name) OVER fullest))) AS is_known_repeat
    FROM ({_WRAPPERS})
    WINDOW fullest AS (
        PARTITION BY trace_id, is_wrapper, response_id
        ORDER BY sent + received DESC, start_ns DESC, fingerprint ROWS UNBOUNDED PRECEDING)"""


def _calls(sql: Dialect) -> str:
    """With no response id, a twin is known by its figures, its model and its times.

    Parallel calls can agree in all of those, but unlike two instrumentations they share a name.
    """
    model = sql.replaced("model", _MODEL_AFFIXES, "")
    inherited = (
        f"coalesce({column}, first_value(CASE WHEN is_repeat THEN {column} END) OVER best_repeat) "
        f"AS known_{column}"
        for column in _DETAILS
    )
    return f"""
        SELECT *, {", ".join(inherited)} FROM (
            SELECT *, is_known_repeat OR (
                last_value(fingerprint) OVER next != fingerprint
                AND last_value(end_ns) OVER next - {CLOCK_TOLERANCE_NS} <= end_ns
                AND last_value(end_ns - start_ns) OVER next > 0.8 * (end_ns - start_ns)
                AND (last_value(name) OVER next != name OR last_value(span_id) OVER next = span_id)
                AND coalesce(last_value(response_id) OVER next = response_id, true)
                AND coalesce(last_value({model}) OVER next = {model}, true)) AS is_repeat
            FROM ({_SAME_RESPONSE})
            WINDOW next AS (
                PARTITION BY trace_id, sent, received, is_known_repeat
                ORDER BY start_ns, end_ns DESC, fingerprint
                ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING)
        ) WINDOW best_repeat AS (
            PARTITION BY trace_id, sent, received
            ORDER BY is_repeat DESC, cost IS NULL, cached_tokens IS NULL, model IS NULL, fingerprint
            ROWS UNBOUNDED PRECEDING)"""


def _untangled(sql: Dialect) -> str:
    """A call that names no model used its parent's, or else the one that its agents name."""
    return f"""
        SELECT k.trace_id AS trace_id, {_CALL}, {", ".join(f"known_{c}" for c in _DETAILS[1:])},
            coalesce(known_model, parent_model, agent_model) AS used_model
        FROM ({_calls(sql)}) k
        LEFT JOIN (
            SELECT trace_id, span_id AS parent, min(model) AS parent_model
            FROM chosen WHERE model IS NOT NULL GROUP BY trace_id, span_id
        ) p ON k.trace_id = p.trace_id AND k.parent_id = p.parent
        LEFT JOIN (
            SELECT trace_id, {_only("model")} AS agent_model
            FROM chosen WHERE kind = 'agent' AND model IS NOT NULL GROUP BY trace_id
        ) a ON k.trace_id = a.trace_id
        WHERE NOT is_repeat"""


_CALL = "fingerprint, kind, start_ns, sent, received, input_tokens, output_tokens"
_AS_REPORTED = f"""
    SELECT trace_id, {_CALL}, {", ".join(f"{c} AS known_{c}" for c in _DETAILS[1:])},
        model AS used_model FROM reported"""


def _priced(calls: str, list_price: str) -> str:
    return f"""
        SELECT trace_id, fingerprint,
            min(CASE WHEN kind = 'embedding' THEN 'embedding' WHEN sent >= 0 THEN 'llm' END)
                AS call_kind,
            min(used_model) AS call_model, min(input_tokens) AS call_input_tokens,
            min(output_tokens) AS call_output_tokens,
            min(known_cached_tokens) AS call_cached_tokens,
            min(known_cache_write_tokens) AS call_cache_write_tokens,
            min(known_cache_write_1h_tokens) AS call_cache_write_1h_tokens,
            min(coalesce(known_cost, round({list_price}, 12))) AS call_cost
        FROM (
            SELECT *, coalesce(known_cached_tokens, 0) AS from_cache,
                coalesce(known_cache_write_tokens, 0) AS to_cache,
                coalesce(known_cache_write_1h_tokens, 0) AS for_an_hour
            FROM ({calls})
        ) GROUP BY trace_id, fingerprint"""


def _list_price(sql: Dialect, models: Iterable[str]) -> str:
    names = defaultdict(list)
    for model in models:
        names[prices(model)].append(model)
    cases = [
        f"WHEN {sql.one_of('used_model', alike)}{_conditions(price)} THEN {_amount(price)}"
        for listed, alike in names.items()
        for price in listed
    ]
    return f"CASE {' '.join(cases)} END" if cases else "known_cost"


def _conditions(price: Price) -> str:
    into_hours = f"(start_ns % {DAY_NS} + {DAY_NS - price.opens_ns}) % {DAY_NS}"
    conditions = (
        (price.min_input_tokens, f"sent >= {price.min_input_tokens}"),
        (price.since_ns, f"start_ns >= {price.since_ns}"),
        (price.lasts_ns < DAY_NS, f"{into_hours} < {price.lasts_ns}"),
    )
    return "".join(f" AND {condition}" for applies, condition in conditions if applies)


def _amount(price: Price) -> str:
    """In the order of Rates."""
    fresh = "greatest(sent - from_cache - to_cache, 0)"
    tokens = (fresh, "from_cache", "(to_cache - for_an_hour)", "for_an_hour", "received")
    return " + ".join(f"{n} * {rate:.12e}" for n, rate in zip(tokens, price.rates, strict=True))
