"""Sustained slowdowns as findings: one for each suspect whose time rose."""

from collections.abc import Iterator
from math import inf

from midfold.traces.analysis.changes import sentences
from midfold.traces.analysis.changes.diagnosis import Diagnosis
from midfold.traces.analysis.changes.differences import Change
from midfold.traces.analysis.changes.suspects import Suspect
from midfold.traces.analysis.finding import Incident
from midfold.traces.analysis.timing import self_time
from midfold.traces.analysis.tree import Node, Tree

LEADING_CHANGES = 3  # A delay that ranks below these is a side effect, as of handling errors.


def slowdowns(diagnosis: Diagnosis | None, forest: list[Tree]) -> Iterator[Incident]:
    if diagnosis is None or not diagnosis.suspects:
        return
    since_ns, until_ns = diagnosis.onset_ns or 0, diagnosis.recovery_ns or inf
    trees = (tree for tree in forest if since_ns <= tree.nodes[0].start_ns < until_ns)
    nodes = [node for tree in trees for node in tree.nodes]
    by_id = {node.span.span_id: node for node in nodes}
    for suspect in diagnosis.suspects:
        delays = [change for change in suspect.changes if change.kind in ("self_time", "gap")]
        culprits = [node for change in delays for node in _slowed(change, nodes, by_id)]
        if culprits and delays[0] in suspect.changes[:LEADING_CHANGES]:
            yield _slowdown(suspect, delays[0], culprits, diagnosis)


def _slowed(change: Change, nodes: list[Node], by_id: dict[str, Node]) -> list[Node]:
    """The spans like the change's example that are nearer to the new time than to the old."""
    if (example := by_id.get(change.span_id)) is None:
        return []
    least = (change.before.value + change.after.value) / 2
    like = (node for node in nodes if node.operation == example.operation)
    like = (node for node in like if _callee(node) == _callee(example))
    return sorted((node for node in like if self_time(node) >= least), key=self_time, reverse=True)


def _callee(node: Node) -> object:
    return node.callee and node.callee.operation


def _slowdown(
    suspect: Suspect, change: Change, culprits: list[Node], diagnosis: Diagnosis
) -> Incident:
    return Incident(
        kind="slowdown",
        cause="",
        title=f"{sentences.name(suspect)}: {sentences.sentence(change, suspect.service)}",
        detail=sentences.compared(diagnosis),
        weight=suspect.score,
        culprits=culprits,
    )
