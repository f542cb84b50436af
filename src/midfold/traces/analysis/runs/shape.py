"""The parts that a trace's spans play in a run."""

import re
from collections import Counter
from collections.abc import Callable
from operator import attrgetter

from midfold.traces.analysis.loops import role_of
from midfold.traces.analysis.tree import Node, Tree, depth_first
from midfold.traces.dialogue import messages_in
from midfold.traces.span import Span

# Some frameworks record each event of a call as a span: chat.start-7, chat.success-7.
STAGE = re.compile(r"[.:](start|success|error|finish|end)(?:-\d+)?$")


class Shape:
    """Which spans of a trace are model calls and tools, and which agent each belongs to."""

    def __init__(self, tree: Tree, record: Callable[[Node], Span]) -> None:
        self.nodes = depth_first(sorted(tree.roots, key=attrgetter("start_ns")))
        self.roles = {node: _role(node, record(node)) for node in self.nodes}
        self.stages = _stages(self.nodes, self.roles)
        self.roles |= {later: "stage" for each in self.stages.values() for later in each}
        self.agents: dict[Node, Node | None] = {}  # the nearest agent or tool above
        self._wrapper: dict[Node, Node | None] = {}  # the nearest LLM span above, in that agent
        for node in self.nodes:
            if not (above := node.parent):
                self.agents[node] = self._wrapper[node] = None
            elif self.roles[above] in ("agent", "tool"):
                self.agents[node], self._wrapper[node] = above, None
            else:
                self.agents[node] = self.agents[above]
                self._wrapper[node] = above if self.roles[above] == "llm" else self._wrapper[above]
        llms = [node for node in self.nodes if self.roles[node] == "llm"]
        self._wrapped = Counter(self._wrapper[node] for node in llms)
        self.calls = {node for node in llms if node not in self._wrapped}
        tools = (node for node in self.nodes if self.roles[node] == "tool")
        self._at_work = {self.agents[node] for node in (*self.calls, *tools)}
        self._depths: dict[Node | None, int] = {None: -1 + (None in self._at_work)}
        for node in self.nodes:
            self._depths[node] = self._depths[self.agents[node]] + (node in self._at_work)

    def depth(self, node: Node) -> int:
        return max(self._depths[self.agents[node]], 0)

    def layers(self, call: Node) -> list[Node]:
        """The spans that record one call, from the SDK's out to the framework's."""
        layers = [call]
        while (above := self._wrapper[layers[-1]]) and self._wrapped[above] == 1:
            layers.append(above)
        return layers + self.stages.get(call, [])


def _stages(nodes: list[Node], roles: dict[Node, str]) -> dict[Node, list[Node]]:
    """For each span that marks a call's start, those that mark how it went."""
    stages: dict[Node, list[Node]] = {}
    calls: dict[str, list[Node]] = {}
    for node in nodes:
        if roles[node] in ("llm", "tool") and (stage := STAGE.search(node.span.name)):
            name = node.span.name[: stage.start()]
            if stage[1] == "start":
                calls[name] = stages[node] = []
            elif name in calls:
                calls[name].append(node)
    return stages


def _role(node: Node, span: Span) -> str:
    """Some SDKs record a whole turn as one model call, with the tools that it ran under it."""
    role, below = role_of(node), set(map(role_of, node.children))
    is_turn = role == "llm" and "tool" in below and "llm" not in below
    return "agent" if is_turn and span.input and not messages_in(span.input) else role
