"""Follows each cascade of errors back to the span in which it began."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from midfold.text.failures import gist
from midfold.traces.analysis.finding import Incident
from midfold.traces.analysis.patterns import Operation, message_pattern
from midfold.traces.analysis.tree import Node, Tree
from midfold.traces.wording import counted, quote

# The words of a span that failed only because something else had.
_KNOCK_ON = re.compile(r"cancel|skipped|circuit|propagat|cascad", re.IGNORECASE)
# These mean the same, unless the message goes on to give a cause of its own.
_PERHAPS_KNOCK_ON = re.compile(r"abort|(up|down)stream|dependen(cy|t)", re.IGNORECASE)
_OWN_CAUSE = re.compile(
    r"connect|deadlock|conflict|violat|resolve|missing|not found|denied|invalid|out of memory",
    re.IGNORECASE,
)
# Frameworks stop for a person by raising, and coding agents record a person's "no" as an error.
_PAUSE = re.compile(
    r"(?:[\w.]+\.)?(?:GraphInterrupt|NodeInterrupt|ApprovalRequired|CallDeferred)\b"
    r"|\(?Interrupt\(value=|The user doesn't want to|\[Request interrupted by user"
    r"|(?:Command|Request|Operation) (?:was )?aborted\.?$|aborted by user"
)


def is_pause(message: str | None) -> bool:
    """Whether an error's message says only that a person was asked, or stepped in."""
    return bool(message and _PAUSE.match(gist(message)))


def failed_nodes(tree: Tree) -> list[Node]:
    """Those with an error status, but for pauses and the spans that only passed one on."""
    flagged = [node for node in tree.nodes if node.span.is_error]
    paused: set[Node] = set()
    for node in reversed(flagged):
        below = [child in paused for child in node.children if child.span.is_error]
        message = node.span.status_message
        if is_pause(message) or (below and all(below) and not message):
            paused.add(node)
    return [node for node in flagged if node not in paused]


@dataclass(frozen=True)
class Cascade:
    origin: Node
    consequences: list[Node]  # the spans that failed because of it, nearest first


def cascades(tree: Tree) -> list[Cascade]:
    """Each failed span is in exactly one. The likeliest cause of the trace's failure is first."""
    failed = failed_nodes(tree)
    if not failed:
        return []
    victims = _victims(tree, set(failed))
    passed_on = {victims[node] for node in failed if node in victims}
    leaves = [node for node in failed if node not in passed_on]
    found: list[Cascade] = []
    owners: dict[Node, Cascade] = {}
    for leaf in _likeliest_first(leaves, victims):
        chain = [leaf]
        while (above := victims.get(chain[-1])) and above not in owners:
            chain.append(above)
        cascade = owners[above] if above else found[0] if found else None
        if cascade and _is_due_to(leaf, cascade.origin, is_linked=above is not None):
            cascade.consequences.extend(chain)
        else:
            cascade = Cascade(leaf, chain[1:])
            found.append(cascade)
        owners.update(dict.fromkeys(chain, cascade))
    return found


def errors(tree: Tree) -> Iterator[Incident]:
    for rank, cascade in enumerate(cascades(tree)):
        origin, consequences = cascade.origin, cascade.consequences
        message = gist(origin.span.status_message)
        is_fatal = origin is tree.root or tree.root in consequences
        # However many they are, the later failures of a trace weigh less than its first.
        weight = 1 / len(tree.nodes) if rank else 1 + is_fatal + len(consequences) / len(tree.nodes)
        yield Incident(
            kind="error",
            cause=message_pattern(origin.span.status_message),
            title=f"{origin.label} failed" + (f": {quote(message, 200)}" if message else ""),
            detail=_spread(cascade, tree.root),
            weight=weight,
            culprits=[origin],
            affected=consequences,
            message=message,
        )


def _spread(cascade: Cascade, root: Node) -> str:
    if not cascade.consequences:
        return "" if root.span.is_error else f"The root, {root.label}, did not fail."
    top = min(cascade.consequences, key=lambda node: node.depth)
    spread = f"It made {counted(len(cascade.consequences), 'more span')} fail, up to {top.label}."
    return spread if root.span.is_error else f"{spread} The root did not fail."


def _victims(tree: Tree, failed: set[Node]) -> dict[Node, Node]:
    """For each span, the failed span above it to which its own failure would have passed.

    A span with no error status is seen through only if it did nothing more after that failure.
    """
    victims: dict[Node, Node] = {}
    for node in tree.nodes:
        if node in failed:
            victims.update(dict.fromkeys(node.children, node))
        elif node.children and node in victims:
            victims[node.children[-1]] = victims[node]
    return victims


def _likeliest_first(leaves: list[Node], victims: dict[Node, Node]) -> list[Node]:
    last_success: dict[tuple[Node | None, Operation], int] = {
        (parent, child.operation): child.start_ns
        for parent in {leaf.parent for leaf in leaves if leaf.parent}
        for child in parent.children
        if not child.span.is_error
    }

    def doubts(leaf: Node) -> tuple[int, ...]:
        is_handled = leaf.parent is not None and leaf not in victims
        is_retried = last_success.get((leaf.parent, leaf.operation), -1) >= leaf.end_ns
        has_no_message = not leaf.span.status_message
        points_away = bool(_PERHAPS_KNOCK_ON.search(message_pattern(leaf.span.status_message)))
        signs = _is_knock_on(leaf), is_handled, is_retried, has_no_message, points_away
        return *signs, leaf.end_ns, -leaf.depth

    return sorted(leaves, key=doubts)


def _is_knock_on(node: Node) -> bool:
    message = message_pattern(node.span.status_message)
    if _KNOCK_ON.search(message):
        return True
    return bool(_PERHAPS_KNOCK_ON.search(message)) and not _OWN_CAUSE.search(message)


def _is_due_to(leaf: Node, origin: Node, is_linked: bool) -> bool:
    """Whether a span that has no failure under it was still brought down by `origin`."""
    if leaf.operation == origin.operation and _is_knock_on(leaf) == _is_knock_on(origin):
        return False
    if is_linked:
        return _is_knock_on(leaf) or not leaf.span.status_message
    return _is_knock_on(leaf) and not _is_knock_on(origin) and leaf.end_ns >= origin.end_ns
