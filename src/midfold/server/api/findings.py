"""What scan finds, what changed, and the log lines of a suspect."""

import threading

from starlette.requests import Request

from midfold.server.api.endpoint import MILLISECOND_NS, Json, required, time_ns
from midfold.server.api.resources import Resources
from midfold.server.api.traces import MAX_LOGS, logs_json, record_key
from midfold.traces.analysis import Finding, Survey
from midfold.traces.analysis.changes import sentences
from midfold.traces.analysis.changes.choice import between
from midfold.traces.analysis.changes.diagnosis import Diagnosis, diagnose
from midfold.traces.analysis.changes.differences import Change
from midfold.traces.analysis.changes.service_map import Edge, service_map
from midfold.traces.analysis.changes.suspects import Suspect
from midfold.traces.analysis.overview import MAX_SURVEYED_SPANS
from midfold.traces.store.base import Totals
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import counted

MAX_FINDINGS = 200
CHANGES_SHOWN = 3


class Findings:
    def __init__(self, resources: Resources) -> None:
        self._resources, self._store = resources, resources.spans
        self._scanning = threading.Lock()
        self._scanned: tuple[Totals, Json] | None = None

    def findings(self, request: Request) -> Json:
        """Of all the traces, with what changed at the moment that the scan itself finds."""
        with self._scanning:
            if not self._scanned or self._scanned[0] != self._store.totals():
                survey = Survey(self._store, MAX_SURVEYED_SPANS)
                self._scanned = survey.totals, _scan(survey)
            _, scan = self._scanned
        seen = self._resources.memory().seen(row["signature"] for row in scan["findings"])
        marks = {signature: entry.mark for signature, entry in seen.items()}
        rows = [{**row, "seen": marks.get(row["signature"])} for row in scan["findings"]]
        return {**scan, "findings": rows, "changes": self._with_logs(scan["changes"])}

    def changes(self, request: Request) -> Json:
        """A range of time against all that came before it, or else after it."""
        since_ns, until_ns = time_ns(request, "since"), time_ns(request, "until")
        chosen = self._in_range(request)
        if not chosen.totals().traces:
            return _changes("No trace starts in this range.", None, [])
        others, side = between(self._store, MILLISECOND_NS, since_ns or 0), "before"
        if until_ns and not others:
            others, side = between(self._store, until_ns, None), "after"
        if not others:
            reason = "No trace starts outside this range, so there is nothing to compare it with."
            return _changes(reason, None, service_map(chosen))
        diagnosis = diagnose(chosen, self._store.within(others))
        assert diagnosis
        compared = _range_compared(diagnosis, side)
        return self._with_logs(_changes(compared, diagnosis, diagnosis.edges))

    def logs(self, request: Request) -> Json:
        found = self._in_range(request).logs(
            service=required(request, "service"),
            pattern=request.query_params.get("pattern"),
            limit=MAX_LOGS + 1,
        )
        return logs_json(list(found))

    def _with_logs(self, changes: Json) -> Json:
        return {**changes, "has_logs": any(self._store.logs(limit=1))}

    def _in_range(self, request: Request) -> SpanStore:
        since_ns = time_ns(request, "since") or MILLISECOND_NS
        return self._store.within(between(self._store, since_ns, time_ns(request, "until")))


def _scan(survey: Survey) -> Json:
    trees = {tree.trace_id: tree for tree in survey.forest}

    def row(finding: Finding) -> Json:
        trace_id, span_id = finding.trace_ids[0], finding.span_ids[0]
        records = [node for node in trees[trace_id].nodes if node.span.span_id == span_id]
        culprits = [node for node in records if finding.is_about(node)] if records[1:] else []
        culprit = max(culprits, key=lambda node: node.span.is_error, default=None)
        return {
            **{key: getattr(finding, key) for key in ("kind", "title", "detail", "signature")},
            "place": {
                "trace": trace_id,
                "span": span_id,
                "record": culprit and record_key(culprit.span),
            },
        }

    diagnosis = survey.diagnosis
    compared = sentences.sides(diagnosis) if diagnosis else None
    changes = _changes(compared, diagnosis, survey.edges)
    findings = [each for each in survey.findings if each.kind != "slowdown"]  # It is a suspect.
    return {
        "findings": list(map(row, findings[:MAX_FINDINGS])),
        "total": len(findings),
        "caveat": " ".join(filter(None, (survey.caveat, survey.runs.caveat, survey.failure))),
        "changes": changes,
    }


def _range_compared(diagnosis: Diagnosis, side: str) -> str:
    these, those = diagnosis.after.totals.traces, diagnosis.before.totals.traces
    caveat = "" if diagnosis.is_whole else " Older traces were left out."
    return f"{counted(these, 'trace')} in this range compared with the {those:,} {side}.{caveat}"


def _changes(compared: str | None, diagnosis: Diagnosis | None, edges: list[Edge]) -> Json:
    if diagnosis is None:
        return {"summary": compared, "suspects": [], "edges": edges}
    verdict = None if diagnosis.suspects else sentences.no_suspect(diagnosis)
    return {
        "summary": " ".join(filter(None, (compared, sentences.per_run(diagnosis), verdict))),
        "suspects": list(map(_suspect, diagnosis.suspects)),
        "edges": edges,
        "onset": diagnosis.onset_ns and diagnosis.onset_ns // MILLISECOND_NS,
        "recovery": diagnosis.recovery_ns and diagnosis.recovery_ns // MILLISECOND_NS,
    }


def _suspect(suspect: Suspect) -> Json:
    def evidence(change: Change) -> Json:
        is_log = change.kind in ("error_log", "new_log", "fewer_lines")
        return {
            "text": sentences.sentence(change, suspect.service),
            "span": change.span_id,
            "service": change.operation.service,  # of that span
            "pattern": change.peer.name if is_log else None,
        }

    shown = suspect.changes[:CHANGES_SHOWN]
    return {"service": suspect.service, "changes": list(map(evidence, shown))}
