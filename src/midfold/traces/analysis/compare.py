"""What sets one trace apart from another, or slow traces from fast ones."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import orjson

from midfold.errors import MidfoldError
from midfold.traces.analysis.lookup import holder_of, load_subtree
from midfold.traces.analysis.patterns import Operation
from midfold.traces.analysis.survey import Survey
from midfold.traces.analysis.timing import critical_path
from midfold.traces.analysis.tree import Tree
from midfold.traces.analysis.usage import model_calls
from midfold.traces.store.base import Selection
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import duration, mean, quote, word

MIN_TRACES = 4
MAX_TRACES_PER_SIDE = 50
SAMPLED_SPANS = 2_000
MIN_TRACES_FOR_TRAITS = 3
MAX_TRAITS = 4
# A trait is this much more common among the slow traces than among the fast.
TRAIT_MARGIN = 0.6


@dataclass(frozen=True)
class Cohort:
    """One trace, or the mean of several."""

    label: str
    trace_ids: tuple[str, ...]
    operation: Operation  # of the root
    duration_ns: float
    spans: float
    errors: float
    tokens: float

    def __str__(self) -> str:
        which = f"trace_id={word(self.trace_ids[0])}"
        if len(self.trace_ids) > 1:
            which = f"the mean of {len(self.trace_ids)} traces such as {which}"
        counts = f"{mean(self.spans)} spans, {mean(self.errors)} failed"
        tokens = f", {self.tokens:,.0f} tokens" if self.tokens else ""
        length = f"{duration(self.duration_ns)}, " if self.duration_ns else ""
        return f"{self.operation}, {which}: {length}{counts}{tokens}"


@dataclass(frozen=True)
class Difference:
    """One operation on the two sides, as means for a trace."""

    operation: Operation
    calls: tuple[float, float]
    errors: tuple[float, float]
    critical_ns: tuple[float, float]
    span_id: str  # its longest span, on the side where it takes more time


@dataclass(frozen=True)
class Trait:
    """An attribute's value, with the share of the traces on each side that have it."""

    key: str
    value: str
    shares: tuple[float, float]


@dataclass(frozen=True)
class Comparison:
    sides: tuple[Cohort, Cohort]
    differences: list[Difference]  # the largest difference in time first
    traits: list[Trait]

    @property
    def is_striking(self) -> bool:
        return self.sides[0].duration_ns >= 2 * self.sides[1].duration_ns > 0

    def sentence(self, trait: Trait) -> str:
        (ours, theirs), (first, second) = trait.shares, self.sides
        return (
            f"{word(trait.key)}={quote(trait.value)} is in {ours:.0%} of the {first.label} traces "
            f"and {theirs:.0%} of the {second.label}."
        )


def choose_and_compare(
    store: SpanStore, ids: Sequence[str], baseline: SpanStore | None = None
) -> Comparison:
    """Two traces; or one against a typical one of its sort; or, given none, slow against fast."""
    chosen = [load_subtree(holder_of(id, store, baseline), id).tree for id in ids]
    if len(chosen) == 2:
        return _compare(store, {"first": chosen[:1], "second": chosen[1:]})
    if chosen:
        peer = _typical_peer(chosen[0], Survey(baseline or store).forest)
        if peer is None:
            whose = "trace of the baseline" if baseline else "other trace"
            raise MidfoldError(
                f"No {whose} begins with {chosen[0].root.label}. Name a second trace."
            )
        return _compare(store, {"this": chosen, "typical": [peer]})
    if comparison := slow_against_fast(Survey(store)):
        return comparison
    raise MidfoldError(
        f"Slow and fast can be told apart among {MIN_TRACES} or more traces with the same root, "
        "and there are not so many. Name two traces."
    )


class _Tally:
    def __init__(self, forest: list[Tree]) -> None:
        self.size = len(forest)
        nodes = sorted((n for tree in forest for n in tree.nodes), key=lambda n: n.duration_ns)
        self.calls = Counter(node.operation for node in nodes)
        self.errors = Counter(node.operation for node in nodes if node.span.is_error)
        self.longest = {node.operation: node.span.span_id for node in nodes}
        self.critical: Counter[Operation] = Counter()
        for tree in forest:
            for node, ns in critical_path(tree).items():
                self.critical[node.operation] += ns


def _compare(store: SpanStore, groups: dict[str, list[Tree]]) -> Comparison:
    (first_label, first), (second_label, second) = groups.items()
    sides = _side(first_label, first), _side(second_label, second)
    a, b = _Tally(first), _Tally(second)
    differences = []
    for each in sorted(a.calls | b.calls):
        critical = a.critical[each] / a.size, b.critical[each] / b.size
        slower, faster = (a, b) if critical[0] >= critical[1] else (b, a)
        calls = a.calls[each] / a.size, b.calls[each] / b.size
        errors = a.errors[each] / a.size, b.errors[each] / b.size
        span_id = slower.longest.get(each) or faster.longest[each]
        if any(one != other for one, other in (critical, calls, errors)):
            differences.append(Difference(each, calls, errors, critical, span_id))
    differences.sort(key=lambda each: -abs(each.critical_ns[0] - each.critical_ns[1]))
    return Comparison(sides, differences, _traits(store, first, second))


def slow_against_fast(survey: Survey) -> Comparison | None:
    """The slowest tenth and the faster half of the sort of trace that takes the most time."""
    sorts = defaultdict(list)
    for tree in survey.forest:
        if tree.root.has_clock:
            sorts[tree.root.operation].append(tree)
    candidates = [group for group in sorts.values() if len(group) >= MIN_TRACES]
    if not candidates:
        return None
    peers = _by_duration(max(candidates, key=lambda sort: sum(t.root.duration_ns for t in sort)))
    slow = peers[::-1][: max(len(peers) // 10, min(MIN_TRACES_FOR_TRAITS, len(peers) // 4))]
    fast = peers[: len(peers) // 2]
    return _compare(survey.store, {"slow": _spread(slow), "fast": _spread(fast)})


def _typical_peer(tree: Tree, forest: list[Tree]) -> Tree | None:
    """The median of the other traces with the same root, of those that did not fail if any."""
    peers = [
        other
        for other in forest
        if other.root.operation == tree.root.operation and other.trace_id != tree.trace_id
    ]
    peers = _by_duration([peer for peer in peers if not peer.root.span.is_error] or peers)
    return peers[(len(peers) - 1) // 2] if peers else None


def _by_duration(forest: list[Tree]) -> list[Tree]:
    return sorted(forest, key=lambda tree: tree.root.duration_ns)


def _spread(forest: list[Tree]) -> list[Tree]:
    """An even sample, from the middle of each stretch."""
    size = min(len(forest), MAX_TRACES_PER_SIDE)
    return [forest[(2 * step + 1) * len(forest) // (2 * size)] for step in range(size)]


def _side(label: str, forest: list[Tree]) -> Cohort:
    calls = [call for tree in forest for call in model_calls(tree)]
    return Cohort(
        label=label,
        trace_ids=tuple(tree.trace_id for tree in forest),
        operation=forest[0].root.operation,
        duration_ns=fmean(tree.root.duration_ns for tree in forest),
        spans=fmean(len(tree.nodes) for tree in forest),
        errors=fmean(sum(node.span.is_error for node in tree.nodes) for tree in forest),
        tokens=sum(call.input_tokens + call.output_tokens for call in calls) / len(forest),
    )


def _traits(store: SpanStore, first: list[Tree], second: list[Tree]) -> list[Trait]:
    """With few traces on a side, any id or timestamp would seem to tell the sides apart."""
    if min(len(first), len(second)) < MIN_TRACES_FOR_TRAITS:
        return []
    ours, theirs = ({tree.trace_id for tree in side} for side in (first, second))
    traits = []
    for pair, holders in sorted(_holders(store, [*first, *second]).items()):
        shares = len(holders & ours) / len(ours), len(holders & theirs) / len(theirs)
        if shares[0] - shares[1] >= TRAIT_MARGIN:
            traits.append(Trait(*pair, shares))
    return sorted(traits, key=lambda trait: trait.shares[1] - trait.shares[0])[:MAX_TRAITS]


def _holders(store: SpanStore, forest: list[Tree]) -> dict[tuple[str, str], set[str]]:
    """The traces that have each attribute's value, on any of their first spans."""
    allowance = max(SAMPLED_SPANS // len(forest), 1)
    wanted = Selection(
        trace_ids=[tree.trace_id for tree in forest],
        span_ids={node.span.span_id for tree in forest for node in tree.nodes[:allowance]},
    )
    holders = defaultdict(set)
    for span in store.stream(wanted):
        values = orjson.loads(span.resource) | orjson.loads(span.attributes) | {"model": span.model}
        for key, value in values.items():
            if isinstance(value, str | int) and len(str(value)) <= 80:
                holders[key, str(value)].add(span.trace_id)
    return holders
