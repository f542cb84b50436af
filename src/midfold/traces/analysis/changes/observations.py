"""Turns spans and logs into observations, in SQL that both span stores speak.

An observation is a number under a key: a span's self time, the gap around a call, one log line.
The SQL runs as an untrusted query, so a store's scope and masks hold for it. ClickHouse
evaluates a WITH clause anew wherever it is named, so each is named as seldom as can be.
"""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from midfold.traces.analysis.patterns import Operation


class Measure(StrEnum):
    DURATION = "duration"  # of every span, and so also how often its operation ran
    SERVICE = "service"  # the spans at which a trace enters it
    SELF_TIME = "self_time"
    GAP = "gap"  # what a call took beyond its callee's span: network, queue or a stalled process
    ERROR = "error"  # a failed span with no failed child
    CALL_ERROR = "call_error"  # a call that failed though its callee did not, as in a timeout
    CALL = "call"  # how many times one span called the peer
    LOG = "log"  # how many times one span logged a line: the peer is its severity and pattern
    EDGE = "edge"  # a call between services, timed as its caller saw it
    EDGE_ERROR = "edge_error"
    TOKENS = "tokens"  # These three are of a whole run, under the service of its root.
    COST = "cost"
    STEPS = "steps"


class Key(NamedTuple):
    measure: Measure
    operation: Operation
    peer: Operation = Operation("", "")


# Values are compared as ln(value + floor), so that differences far below the floor count little.
TIME_FLOOR_NS = 2_000_000
LEVEL = f"""ln(amount + CASE
    WHEN measure IN ('duration', 'self_time', 'gap', 'edge') THEN {TIME_FLOOR_NS}
    WHEN measure = 'cost' THEN 0.00001 ELSE 0.1 END)"""
KEY = "measure, key_svc, key_op, peer_svc, peer_op"

# The ids in a name, as in `patterns`. ClickHouse would read \b as a backspace.
_UUID = "[0-9a-f]{8}-[0-9a-f-]{27}"
_ID = f"(?i:{_UUID}|[0-9]+|[0-9a-f]{{8,}}|(?:[a-z]*[0-9]){{4}}[a-z0-9]*)"
_NAME = "name"
for _ in range(4):  # DuckDB replaces only the first match.
    _NAME = rf"regexp_replace({_NAME}, '(^|[^A-Za-z0-9$]){_ID}([^A-Za-z0-9]|$)', '\1#\2')"
_NAME = f"regexp_replace({_NAME}, '=.*', '=#')"
_OPERATION = f"CASE WHEN regexp_matches(name, '[0-9=]') THEN {_NAME} ELSE name END"

# Zipkin gives both halves of a call one id. The caller's half gets another, and adopts the callee.
_NODES = f"""
records AS (
    SELECT trace_id, span_id, parent_id, coalesce(service, '') AS svc, {_OPERATION} AS op, kind,
        start_ns, greatest(coalesce(duration_ns, 0), 0) AS ns, is_error,
        row_number() OVER same_id AS place, count(*) OVER same_id AS copies,
        countIf(kind IN ('client', 'producer')) OVER same_id AS callers
    FROM recorded_spans
    WINDOW same_id AS (
        PARTITION BY trace_id, span_id ORDER BY kind NOT IN ('client', 'producer'), start_ns
        ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
), nodes AS (
    SELECT trace_id, span_id, svc, op, kind, start_ns, ns, is_error,
        CASE WHEN place <= callers AND callers < copies THEN span_id || '^' ELSE span_id END AS id,
        CASE WHEN place > 1 THEN span_id || '^' ELSE parent_id END AS up
    FROM records WHERE place = 1 OR place = callers + 1
)"""

# A span is a call if all that it holds is one span of another service, and a request did not enter
# by it. A child that starts before its parent is moved, as `timing` moves it.
_FAMILIES = """
placed AS (
    SELECT c.trace_id AS trace_id, c.span_id AS span_id, c.id AS id, c.up AS up, c.svc AS svc,
        c.op AS op, c.kind AS kind, c.ns AS ns, c.is_error AS is_error, p.svc AS parent_svc,
        p.op AS parent_op, p.ns AS parent_ns, p.is_error AS parent_failed,
        coalesce(p.svc != c.svc AND (p.kind IN ('client', 'producer')
            OR p.kind NOT IN ('server', 'consumer') AND g.svc = p.svc), false) AS is_remote,
        greatest(c.start_ns - coalesce(p.start_ns, c.start_ns), 0) AS opens,
        least(opens + c.ns, coalesce(p.ns, 0)) AS closes
    FROM nodes c
    LEFT JOIN nodes p ON c.trace_id = p.trace_id AND c.up = p.id
    LEFT JOIN nodes g ON p.trace_id = g.trace_id AND p.up = g.id
), children AS (
    SELECT *, is_remote AND count(*) OVER earlier + count(*) OVER next = 0 AS is_callee,
        greatest(closes - greatest(opens, coalesce(max(closes) OVER earlier, 0)), 0) AS added,
        CASE WHEN count(*) OVER next > 0 AND max(op) OVER next != op
            THEN greatest(least(closes, max(closes) OVER next) - max(opens) OVER next, 0)
            ELSE 0 END AS beside
    FROM placed
    WINDOW earlier AS (
        PARTITION BY trace_id, up ORDER BY opens, id
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ), next AS (
        PARTITION BY trace_id, up ORDER BY opens, id ROWS BETWEEN 1 FOLLOWING AND 1 FOLLOWING)
), below AS (
    SELECT trace_id AS family, up AS head, countIf(is_callee) AS callees, sum(added) AS covered,
        countIf(is_error) AS failed_kids, max(svc) AS kid_svc, max(op) AS kid_op,
        max(ns) AS kid_ns, max(opens) AS kid_opens
    FROM children GROUP BY trace_id, up
)"""

# A span with no child is not charged for the time in which its next sibling ran: wrappers are
# often recorded beside their call.
_TIMED = """
timed AS (
    SELECT *, coalesce(callees, 0) > 0 AS is_call, ns - coalesce(covered, beside) AS own,
        is_error AND coalesce(failed_kids, 0) = 0 AS is_origin,
        CASE WHEN is_call THEN kid_svc ELSE svc END AS to_svc,
        CASE WHEN is_call THEN kid_op ELSE op END AS to_op
    FROM children LEFT JOIN below ON trace_id = family AND id = head
), counted AS (
    SELECT *, count(*) OVER alike AS times, min(id) OVER alike AS first_id
    FROM timed WINDOW alike AS (PARTITION BY trace_id, up, to_svc, to_op)
), runs AS (
    SELECT trace_id, argMin(span_id, (parent_id IS NOT NULL, start_ns)) AS span_id_of_root,
        argMin(coalesce(service, ''), (parent_id IS NOT NULL, start_ns)) AS root_svc,
        sum(coalesce(input_tokens, 0) + coalesce(output_tokens, 0)) AS used, sum(cost) AS spent,
        countIf(kind IN ('llm', 'tool')) AS steps
    FROM spans WHERE kind IN ('llm', 'tool', 'embedding') OR parent_id IS NULL GROUP BY trace_id
), lines AS (
    SELECT coalesce(l.trace_id, CAST(l.time_ns AS VARCHAR)) AS trace_id,
        coalesce(l.span_id, '') AS span_id, coalesce(l.service, n.svc, '') AS log_svc,
        coalesce(n.op, '') AS log_op, coalesce(l.severity, '') AS severity, l.pattern AS pattern
    FROM logs l LEFT JOIN nodes n ON l.trace_id = n.trace_id AND l.span_id = n.id
), logged AS (
    SELECT *, count(*) AS times FROM lines
    GROUP BY trace_id, span_id, log_svc, log_op, severity, pattern
)"""


class _Rule(NamedTuple):
    """SQL expressions: for which rows a measure is observed, its amount, and its key."""

    when: str
    amount: str
    service: str
    operation: str = "''"
    peer_service: str = "''"
    peer_operation: str = "''"


_GAP = "CASE WHEN kind = 'producer' THEN kid_opens ELSE greatest(ns - kid_ns, 0) END"
_WAITED = "CASE WHEN is_callee THEN greatest(parent_ns, ns) ELSE ns END"
_FAILED_EDGE = "parent_svc != svc AND (is_error OR is_callee AND parent_failed)"
_FIRST_CALL = "parent_svc IS NOT NULL AND NOT is_callee AND id = first_id"
_OF_SPANS = {
    Measure.DURATION: _Rule("true", "ns", "svc", "op"),
    Measure.SERVICE: _Rule("coalesce(parent_svc != svc, true)", "1", "svc"),
    Measure.SELF_TIME: _Rule("NOT is_call", "own", "svc", "op"),
    Measure.GAP: _Rule("is_call", _GAP, "svc", "op", "kid_svc", "kid_op"),
    Measure.ERROR: _Rule("is_origin AND NOT is_call", "1", "svc", "op"),
    Measure.CALL_ERROR: _Rule("is_origin AND is_call", "1", "svc", "op", "kid_svc", "kid_op"),
    Measure.CALL: _Rule(_FIRST_CALL, "times", "parent_svc", "parent_op", "to_svc", "to_op"),
    Measure.EDGE: _Rule("parent_svc != svc", _WAITED, "parent_svc", peer_service="svc"),
    Measure.EDGE_ERROR: _Rule(_FAILED_EDGE, "1", "parent_svc", peer_service="svc"),
}
_OF_RUNS = {
    Measure.TOKENS: _Rule("used > 0", "used", "root_svc"),
    Measure.COST: _Rule("spent > 0", "spent", "root_svc"),
    Measure.STEPS: _Rule("steps > 0", "steps", "root_svc"),
}
_OF_LINES = {Measure.LOG: _Rule("true", "times", "log_svc", "log_op", "severity", "pattern")}


def _observed(table: str, rules: dict[Measure, _Rule], example: str = "span_id") -> str:
    """A row for each row of the table and each rule that holds for it, in one pass."""

    def by_rule(expressions: Iterable[str]) -> str:
        cases = (f"WHEN {number} THEN {each}" for number, each in enumerate(expressions))
        return f"CASE rule {' '.join(cases)} END"

    conditions, amounts, *key = zip(*rules.values(), strict=True)
    numbers = " UNION ALL ".join(f"SELECT {number} AS rule" for number in range(len(rules)))
    columns = (by_rule(each) for each in ([f"'{measure}'" for measure in rules], *key))
    named = (f"{column} AS {name}" for column, name in zip(columns, KEY.split(", "), strict=True))
    amount = by_rule(f"CAST(coalesce({each}, 0) AS DOUBLE)" for each in amounts)
    holds = " OR ".join(f"rule = {number} AND ({each})" for number, each in enumerate(conditions))
    return (
        f"SELECT {', '.join(named)}, trace_id, {example} AS example, {amount} AS amount "
        f"FROM {table} CROSS JOIN ({numbers}) rules WHERE {holds}"
    )


_UNION = " UNION ALL ".join(
    (
        _observed("counted", _OF_SPANS),
        _observed("runs", _OF_RUNS, example="span_id_of_root"),
        _observed("logged", _OF_LINES),
    )
)

# A query continues this WITH clause, or selects from `observations`.
OBSERVATIONS = f"WITH {_NODES}, {_FAMILIES}, {_TIMED}, observations AS ({_UNION})"


def key_of(measure: str, service: str, name: str, peer_service: str, peer_name: str) -> Key:
    return Key(Measure(measure), Operation(service, name), Operation(peer_service, peer_name))
