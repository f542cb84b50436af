"""Spans that took far longer than others of their operation, blamed where the delay arose."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, islice
from math import log
from statistics import median

from midfold.traces.analysis.attributes import attributes_of, target
from midfold.traces.analysis.finding import Incident
from midfold.traces.analysis.tree import Node, Tree, depth_first
from midfold.traces.store.base import SpanStore
from midfold.traces.wording import duration

FEWEST_PEERS = 8
LARGEST_SHARE = 0.2  # Slow calls that are more common than this are the operation's normal life.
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

_BARE_NAME = re.compile(r"(http[ ./]?)?(get|post|put|patch|delete|request)?|(in|e)gress", re.I)


@dataclass(frozen=True)
class Norm:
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
            if span.duration_ns and not span.is_error:
                peers[node.operation, span.kind, span.model].append(node)
    slow = {node: norm for group in peers.values() for node, norm in _slow_among(group)}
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


def _slow_among(peers: list[Node]) -> list[tuple[Node, Norm]]:
    if len(peers) < FEWEST_PEERS:
        return []
    times = sorted([node.end_ns - node.start_ns for node in peers])
    cutoff = _cutoff(times)
    if cutoff is None:
        return []
    norm = Norm(
        len(peers),
        times[len(times) // 2],
        median(len(node.children) for node in peers),
        median(node.span.output_tokens or 0 for node in peers),
    )
    return [(node, norm) for node in peers if node.duration_ns >= cutoff]


def _cutoff(times: list[int]) -> int | None:
    """The shortest of the sorted times that is an outlier."""
    count = len(times)
    middle, first = count // 2, count - int(count * LARGEST_SHARE)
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
        if _BARE_NAME.fullmatch(group[0].span.name):
            usual = [node for node in group if node not in slow]
            if suspects := [node for node in group if node in slow]:
                splits.append((suspects, usual[:: len(usual) // SAMPLED_PEERS + 1]))
    attributes = attributes_of(store, [node for split in splits for part in split for node in part])
    unlike = []
    for suspects, usual in splits:
        quick = Counter(target(attributes[node]) for node in usual)
        unlike += [node for node in suspects if quick[target(attributes[node])] < FEWEST_PEERS / 2]
    return unlike


def _delay(node: Node, slow: dict[Node, Norm]) -> int:
    """The time that it took beyond the usual. All the time of a failed span is lost."""
    if node in slow:
        return node.duration_ns - slow[node].duration_ns
    return node.duration_ns if node.span.is_error else 0


def _culprit(under: list[Node], slow: dict[Node, Norm]) -> Node:
    """The deepest span that accounts for a good part of the delay of the first."""
    enough = _delay(under[0], slow) / 3
    suspects = (node for node in under if _delay(node, slow) >= enough)
    return max(suspects, key=lambda node: (node.depth, _delay(node, slow)))


def _did_more(node: Node, norm: Norm) -> bool:
    """It made many more calls than usual, or wrote a much longer reply, at about the usual pace."""
    work = max(
        len(node.children) / max(norm.children, 1),
        (node.span.output_tokens or 0) / max(norm.output_tokens, 1),
    )
    return node.duration_ns < norm.duration_ns * work * TIMES_THE_MEDIAN / 2


def _matters(node: Node, norm: Norm, root: Node) -> bool:
    least = min(LONG_DELAY_NS, max(FELT_DELAY_NS, root.duration_ns / 10))
    return node.duration_ns - norm.duration_ns >= least and not _did_more(node, norm)


def _outlier(node: Node, norm: Norm, others: list[Node]) -> Incident:
    return Incident(
        kind="latency_outlier",
        cause="",
        title=f"{node.label} took {duration(node.duration_ns)}, against a usual "
        f"{duration(norm.duration_ns)}",
        detail=f"That is {node.duration_ns / max(norm.duration_ns, 1):,.0f} times the median of "
        f"{norm.spans:,} such spans.",
        weight=node.duration_ns - norm.duration_ns,
        culprits=[node],
        affected=others,
    )
