"""Spans that took far longer than others of their operation, blamed where the delay arose."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, islice
from math import log
from statistics import median

from midfold.traces.analysis.attributes import attributes_of, target
from midfold.traces.analysis.finding import Incident
from midfold.traces.analysis.patterns import is_generic
from midfold.traces.analysis.tree import Node, Tree, depth_first
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import duration

MIN_PEERS = 8
MAX_OUTLIER_SHARE = 0.2  # Slow calls more common than this are the operation's normal life.
TIMES_THE_MEDIAN = 5
# How far an outlier is above the median, in standard deviations of log time. The gap that parts
# it from the next slowest counts too, since a long tail has no gaps.
DEVIATIONS = 7
GAP_WEIGHT = 1.5
HALF_NORMAL_MEAN = 0.8
# A delay matters if it is this long, or a tenth of its trace and long enough to feel.
LONG_DELAY_NS = 500_000_000
FELT_DELAY_NS = 50_000_000
SAMPLED_PEERS = 200
# Outliers in this many operations are background, but for those that stand out even among them.
JITTER_OPERATIONS = 3
MAX_JITTER_NS = 2_000_000_000


@dataclass(frozen=True)
class Baseline:
    """What is usual for an operation."""

    spans: int
    duration_ns: int
    children: float
    output_tokens: float


def latency_outliers(
    forest: Iterable[Tree], explained: Collection[Node], store: SpanStore
) -> Iterator[Incident]:
    """`explained` holds the spans whose slowness another finding accounts for."""
    peers = defaultdict(list)
    roots = {}
    for tree in forest:
        roots[tree.trace_id] = tree.root
        for node in tree.nodes:
            span = node.span
            if span.duration_ns and not (span.is_error or node.wrapped):
                callee = node.callee and node.callee.operation
                peers[node.operation, callee, span.kind, span.model].append(node)
    slow = {node: baseline for group in peers.values() for node, baseline in _slow_among(group)}
    for node in _unlike_their_peers(list(peers.values()), slow, store):
        del slow[node]
    covered: set[Node] = set()
    for top in sorted(slow, key=lambda node: node.depth):
        if top in covered:
            continue
        under = depth_first([top])
        culprit = _culprit(under, slow)
        is_explained = culprit.span.is_error or culprit in explained
        if is_explained or not _matters(culprit, slow[culprit], roots[top.span.trace_id]):
            covered.update([culprit], islice(culprit.ancestors(), culprit.depth - top.depth))
        else:
            covered.update(under)
            others = [node for node in under if node in slow and node is not culprit]
            yield _outlier(culprit, slow[culprit], others)


def with_jitter_as_one(outliers: Iterable[Incident]) -> list[Incident]:
    """Every busy system has brief pauses here and there. They say little of where they fall."""
    outliers = sorted(outliers, key=lambda outlier: outlier.weight)
    worst = {outlier.signature: outlier.weight for outlier in outliers}
    limit = min(MAX_JITTER_NS, TIMES_THE_MEDIAN * median(worst.values() or [0]))
    background = {signature for signature, delay in worst.items() if delay < limit}
    if len(worst) < JITTER_OPERATIONS or len(background) < 2:
        return outliers
    pauses = [outlier for outlier in reversed(outliers) if outlier.signature in background]
    jitter = Incident(
        kind="jitter",
        cause="",
        title=f"{len(pauses):,} spans of {len(background):,} operations were slow now and then, "
        f"by {duration(pauses[-1].weight)} to {duration(pauses[0].weight)}",
        detail=f"The worst: {pauses[0].title}.",
        weight=pauses[0].weight,
        culprits=[pause.culprits[0] for pause in pauses],
    )
    return [*(outlier for outlier in outliers if outlier.signature not in background), jitter]


def _slow_among(peers: list[Node]) -> list[tuple[Node, Baseline]]:
    if len(peers) < MIN_PEERS:
        return []
    times = sorted([node.end_ns - node.start_ns for node in peers])
    cutoff = _cutoff(times)
    if cutoff is None:
        return []
    baseline = Baseline(
        len(peers),
        times[len(times) // 2],
        median(len(node.children) for node in peers),
        median(node.span.output_tokens or 0 for node in peers),
    )
    return [(node, baseline) for node in peers if node.duration_ns >= cutoff]


def _cutoff(times: list[int]) -> int | None:
    """The shortest of the sorted times that is an outlier."""
    count = len(times)
    middle, first = count // 2, count - int(count * MAX_OUTLIER_SHARE)
    usual = max(times[middle], 1)
    if times[-1] < usual * TIMES_THE_MEDIAN:
        return None
    # Only the slower half sets the spread: quick spans vary widely, and say little of slow ones.
    rises = [log(max(time, 1) / usual) for time in times[middle:]]
    sums = list(accumulate(rises))
    for at in range(first - middle, len(rises)):
        deviation = sums[at - 1] / at / HALF_NORMAL_MEAN
        distance = rises[at] + GAP_WEIGHT * (rises[at] - rises[at - 1])
        needed = DEVIATIONS * (1 + 1 / at)  # A few peers give only a rough deviation.
        if rises[at] >= log(TIMES_THE_MEDIAN) and distance >= needed * deviation:
            return times[middle + at]
    return None


def _unlike_their_peers(
    groups: list[list[Node]], slow: Collection[Node], store: SpanStore
) -> list[Node]:
    """A name such as `POST` covers quick and slow addresses. A slow one is not an outlier."""
    splits = []
    for group in groups:
        if is_generic(group[0].span.name) and not group[0].callee:
            usual = [node for node in group if node not in slow]
            if suspects := [node for node in group if node in slow]:
                splits.append((suspects, usual[:: len(usual) // SAMPLED_PEERS + 1]))
    attributes = attributes_of(store, [node for split in splits for part in split for node in part])
    unlike = []
    for suspects, usual in splits:
        quick = Counter(target(attributes[node]) for node in usual)
        unlike += [node for node in suspects if quick[target(attributes[node])] < MIN_PEERS / 2]
    return unlike


def _delay(node: Node, slow: dict[Node, Baseline]) -> int:
    """The time that it took beyond the usual. All the time of a failed span is lost."""
    if node in slow:
        return node.duration_ns - slow[node].duration_ns
    return node.duration_ns if node.span.is_error else 0


def _culprit(under: list[Node], slow: dict[Node, Baseline]) -> Node:
    """The deepest span that accounts for a good part of the delay of the first."""
    enough = _delay(under[0], slow) / 3
    suspects = (node for node in under if _delay(node, slow) >= enough)
    return max(suspects, key=lambda node: (node.depth, _delay(node, slow)))


def _did_more(node: Node, baseline: Baseline) -> bool:
    """It made many more calls than usual, or wrote a much longer reply, at about the usual pace."""
    work = max(
        len(node.children) / max(baseline.children, 1),
        (node.span.output_tokens or 0) / max(baseline.output_tokens, 1),
    )
    return node.duration_ns < baseline.duration_ns * work * TIMES_THE_MEDIAN / 2


def _matters(node: Node, baseline: Baseline, root: Node) -> bool:
    least = min(LONG_DELAY_NS, max(FELT_DELAY_NS, root.duration_ns / 10))
    return node.duration_ns - baseline.duration_ns >= least and not _did_more(node, baseline)


def _outlier(node: Node, baseline: Baseline, others: list[Node]) -> Incident:
    times = node.duration_ns / max(baseline.duration_ns, 1)
    return Incident(
        kind="latency_outlier",
        cause="",
        title=f"{node.label} took {duration(node.duration_ns)}, against a usual "
        f"{duration(baseline.duration_ns)}",
        detail=f"That is {times:,.0f} times the median of {baseline.spans:,} such spans.",
        weight=node.duration_ns - baseline.duration_ns,
        culprits=[node],
        affected=others,
    )
