"""What nearly every look at a set of traces needs to know. Each part is computed once, if asked."""

from dataclasses import dataclass
from functools import cache, cached_property

from midfold.traces.analysis.finding import Finding
from midfold.traces.analysis.survey import Survey
from midfold.traces.analysis.timing import whole_path
from midfold.traces.analysis.tree import Node
from midfold.traces.dialogue import reply_in, request_in
from midfold.traces.span import Span
from midfold.traces.store.base import Group, GroupBy, Selection, TraceSummary
from midfold.traces.store.span_store import SpanStore

MAX_RANKED = 10
MAX_SURVEYED_SPANS = 100_000  # about 2 s
MAX_GROUPS = 5_000
LLM_CALLS_READ = 5


@dataclass(frozen=True)
class Cause:
    """An error, by its worst case."""

    finding: Finding
    origin: Span
    consequences: list[Span]  # the spans that failed in turn, nearest first


class Overview:
    def __init__(self, store: SpanStore, baseline: SpanStore | None = None) -> None:
        self.store = store
        self.survey = Survey(store, MAX_SURVEYED_SPANS, baseline)
        self.totals = self.survey.totals
        self.groups = cache(self._groups)
        self.cause = cache(self._cause)

    @cached_property
    def slowest(self) -> list[Span]:
        return self.store.find(order="slowest", limit=MAX_RANKED)

    @cached_property
    def longest_traces(self) -> list[TraceSummary]:
        return self.store.traces(order="slowest", limit=MAX_RANKED)

    @cached_property
    def failed_names(self) -> list[Group]:
        return self.store.groups("name", Selection(errors_only=True))

    @cached_property
    def bottleneck(self) -> tuple[Node, int]:
        """The worst span of the operation that holds traces up the most, and by how long."""
        span_id = self.survey.time[0].largest_id
        paths = (
            (node, whole_path(tree).get(node, 0))
            for tree in self.survey.forest
            for node in tree.nodes
            if node.span.span_id == span_id
        )
        return max(paths, key=lambda step: step[1])

    @cached_property
    def request(self) -> str:
        """What the user of a single trace's LLM application asked."""
        root = self.store.find(Selection(span_ids=[self.survey.forest[0].root.span.span_id]))
        calls = self.store.find(Selection(kind="llm"), limit=LLM_CALLS_READ)
        return next(filter(None, (request_in(span.input) for span in root + calls)), "")

    @cached_property
    def reply(self) -> str:
        last = self.store.find(Selection(kind="llm"), order="newest", limit=1)
        return reply_in(last[0].output) if last else ""

    def _groups(self, by: GroupBy) -> list[Group]:
        found = self.store.groups(by, limit=MAX_GROUPS)
        return [group for group in found if (group.value or "").strip()]

    def _cause(self, error: Finding) -> Cause:
        trace_ids, origin_id = error.trace_ids[:1], error.span_ids[0]
        halves = self.store.find(Selection(trace_ids, [origin_id], errors_only=True))
        origin = max(halves, key=lambda span: span.start_ns)  # A call's two halves can share an id.
        chain = Selection(trace_ids, {origin_id, *error.span_ids[error.count :]}, errors_only=True)
        spans = self.store.find(chain, order="newest")
        return Cause(error, origin, [span for span in spans if span != origin])
