"""What the detectors report: incidents, gathered into findings by their signature."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from midfold.traces.analysis.tree import Node
from midfold.traces.wording import counted

# Worst first.
KINDS = (
    "error",
    "slowdown",
    "retry_storm",
    "agent_loop",
    "tool_error",
    "repeated_failure",
    "cut_off",
    "cache_break",
    "context_growth",
    "n_plus_one",
    "latency_outlier",
    "jitter",
)


@dataclass(frozen=True)
class Incident:
    """One occurrence of a fault, in one trace."""

    kind: str
    cause: str  # tells this fault from others of its kind in the same operation
    title: str
    detail: str
    weight: float  # comparable within a kind
    culprits: Sequence[Node]
    affected: Sequence[Node] = ()
    message: str = ""  # of an error

    @property
    def signature(self) -> str:
        return _signature(self.kind, self.culprits[0], self.cause)


@dataclass(frozen=True)
class Finding:
    kind: str
    title: str
    count: int  # of the spans at fault: origins of errors, repeated calls, outliers
    span_ids: tuple[str, ...]  # those spans, the worst case first, and then the spans they affected
    signature: str  # the same for the same fault in other traces, on another day
    detail: str
    trace_ids: tuple[str, ...]
    message: str = ""  # of an error's worst case

    def is_about(self, node: Node) -> bool:
        """Whether the span is of the operation at fault. Others may share its id."""
        return f"{self.signature} | ".startswith(f"{_signature(self.kind, node)} | ")


def _signature(kind: str, culprit: Node, cause: str = "") -> str:
    return " | ".join(filter(None, (kind, *culprit.operation, cause)))


def gather(incidents: Iterable[Incident]) -> list[Finding]:
    """One finding for each signature, worst first, in the words of its worst incident."""
    groups: dict[str, list[Incident]] = {}
    for incident in sorted(incidents, key=lambda incident: -incident.weight):
        groups.setdefault(incident.signature, []).append(incident)
    ranked = sorted(
        groups.values(),
        key=lambda group: (KINDS.index(group[0].kind), -sum(each.weight for each in group)),
    )
    return [_finding(group) for group in ranked]


def _finding(group: list[Incident]) -> Finding:
    worst = group[0]
    culprits = [node.span for incident in group for node in incident.culprits]
    affected = [node.span for incident in group for node in incident.affected]
    trace_ids = tuple(dict.fromkeys(span.trace_id for span in culprits))
    cases = f"{len(group):,} times" if worst.kind == "error" else f"worst of {len(group):,} cases"
    extent = f"{cases} in {counted(len(trace_ids), 'trace')}"
    return Finding(
        kind=worst.kind,
        title=worst.title if len(group) == 1 else f"{worst.title} ({extent})",
        count=len(culprits),
        span_ids=tuple(dict.fromkeys(span.span_id for span in culprits + affected)),
        signature=worst.signature,
        detail=worst.detail,
        trace_ids=trace_ids,
        message=worst.message,
    )
