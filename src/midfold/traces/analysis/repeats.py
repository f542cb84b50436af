"""One call made many times in a row: a retry storm if it keeps failing, else perhaps N+1."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise

from midfold.text.failures import gist
from midfold.traces.analysis.attributes import (
    Attributes,
    attributes_of,
    is_rejected,
    page_asked,
    reason,
    target,
)
from midfold.traces.analysis.finding import Incident
from midfold.traces.analysis.loops import role_of
from midfold.traces.analysis.tree import Node, Tree
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import duration, quote

STORM_ATTEMPTS = 4
N_PLUS_ONE_CALLS = 10
# The attributes of this many calls are read, to learn whether a run asks the same thing each time.
SAMPLED_CALLS = 30
MIN_REMOTE_CALL_NS = 200_000

REMOTE_KINDS = ("client", "server", "tool", "retriever", "embedding")
_KEY_OF_COLLECTION = re.compile(r"(?<=[a-z]s)/[\w#-]+$")  # as in /users/ann
_TRANSIENT = re.compile(
    r"\b(429|50[0234])\b|time.{0,2}out|deadline|rate.?limit|throttl|too many requests"
    r"|unavailable|overload|connect|\beconn",
    re.IGNORECASE,
)
_WAITING_NAME = re.compile(
    r"(?<![a-z])(dequeue|poll|receive|recv|sleep|wait|backoff|heartbeat)(?![a-z])"
)
_REMOTE_NAME = re.compile(
    r"(?<![a-z])(select|insert|update|delete|query|db|sql|http|get|post|fetch|load|find|lookup)"
    r"(?![a-z])"
)


def sibling_runs(tree: Tree) -> Iterator[list[Node]]:
    """Siblings that are the same operation, where there are several. Their parent may be lost."""
    for siblings in (tree.roots, *(node.children for node in tree.nodes)):
        if len(siblings) >= STORM_ATTEMPTS:
            runs = defaultdict(list)
            for node in siblings:
                runs[node.operation, node.flaw and node.span.parent_id].append(node)
            yield from (run for run in runs.values() if len(run) >= STORM_ATTEMPTS)


def retry_storms(run: list[Node]) -> Iterator[Incident]:
    """Attempts that each come straight after a failed one."""
    streaks = [run[:1]]
    for before, attempt in pairwise(run):
        if _failure(before) and attempt.follows(before):
            streaks[-1].append(attempt)
        else:
            streaks.append([attempt])
    for streak in streaks:
        if len(streak) >= STORM_ATTEMPTS:
            failures = [failure for attempt in streak if (failure := _failure(attempt))]
            message = gist(failures[0].span.status_message)
            if _TRANSIENT.search(message) or not _has_new_input_each_time(streak):
                yield _storm(streak, failures, message)


def _failure(attempt: Node) -> Node | None:
    """The attempt if it failed, or the failed call that it merely wraps, pauses aside."""
    if attempt.span.is_error:
        return attempt
    if not any(child.span.is_error for child in attempt.children):
        return None
    work = [child for child in attempt.children if child.span.is_error or not _is_waiting(child)]
    return work[0] if len(work) == 1 else None


def _has_new_input_each_time(calls: list[Node]) -> bool:
    """Then they are items of a batch. A prompt, though, may be reworded for a retry."""
    inputs = {call.span.input_hash for call in calls}
    return len(inputs) == len(calls) and calls[0].span.kind != "llm"


def _storm(attempts: list[Node], failures: list[Node], message: str) -> Incident:
    first, last = attempts[0], attempts[-1]
    pauses = [max(after.start_ns - before.end_ns, 0) for before, after in pairwise(attempts)]
    ending = "All failed" if len(failures) == len(attempts) else f"{len(failures):,} failed"
    timing = (
        f"They took {duration(last.end_ns - first.start_ns)}, "
        f"with at most {duration(max(pauses))} between attempts."
    )
    return Incident(
        kind="retry_storm",
        cause="",
        title=f"{first.label} was tried {len(attempts):,} times in a row"
        + (f", failing with {quote(message, 120)}" if message else ""),
        detail=f"{ending}. {timing}" if first.has_clock else f"{ending}.",
        weight=len(attempts),
        culprits=attempts,
        affected=[*failures, *filter(None, [first.parent])],
    )


def repeated_calls(runs: Iterable[list[Node]], store: SpanStore) -> Iterator[Incident]:
    """N+1: remote calls made one after another, where one could have served for them all.

    A name such as `GET` covers unrelated calls, so the longest run at each place is checked
    against its URLs or statements, and stands for the others there. If the calls were
    rejected, it is a retry storm whose client set no error status.
    """
    places = defaultdict(list)
    llm_calls = cache(_llm_calls)
    for run in runs:
        caller = run[0].parent
        if not (caller and len(run) >= N_PLUS_ONE_CALLS and _is_one_by_one(run)):
            continue
        # Between an agent's steps a model decides, so they could not have been one call.
        if sum(map(llm_calls, [caller, *run])) * 2 < len(run):
            places[caller.operation, run[0].operation].append(run)
    samples = [max(group, key=len)[:SAMPLED_CALLS] for group in places.values()]
    attributes = attributes_of(store, [node for sample in samples for node in sample])
    for group, sample in zip(places.values(), samples, strict=True):
        asked, count = _commonest([target(attributes[node]) for node in sample])
        # Several statements may take turns, so that the sample holds only a few of each.
        in_whole_run = count * max(map(len, group)) / len(sample)
        if count < N_PLUS_ONE_CALLS / 2 or in_whole_run < N_PLUS_ONE_CALLS:
            continue
        refused = [node for node in sample if is_rejected(attributes[node])]
        if len(refused) >= len(sample) - 1:
            yield _storm(sample, refused, reason(attributes[refused[0]]) or "")
        elif len({page_asked(attributes[node]) for node in sample}) * 2 > len(sample):
            continue  # It reads one list, page by page.
        elif asked or _is_remote(sample[0], attributes[sample[0]]):
            yield from (_n_plus_one(run, asked) for run in group)


def _commonest(targets: list[str]) -> tuple[str, int]:
    """If no two are alike, their paths may end in a key that is a plain word."""
    if len(set(targets)) == len(targets):
        targets = [_KEY_OF_COLLECTION.sub("/#", each) for each in targets]
    return Counter(targets).most_common(1)[0]


def _is_one_by_one(run: list[Node]) -> bool:
    """Waiting for messages is meant to be done like that."""
    first = run[0]
    if first.span.kind in ("agent", "producer", "consumer") or _is_waiting(first):
        return False
    return sum(after.follows(before) for before, after in pairwise(run)) >= (len(run) - 1) * 0.75


def _is_waiting(node: Node) -> bool:
    return bool(_WAITING_NAME.search(_words(node)))


def _llm_calls(node: Node) -> int:
    return sum(role_of(child) == "llm" for child in node.children)


def _is_remote(node: Node, attributes: Attributes) -> bool:
    if node.span.kind in REMOTE_KINDS or any(key.startswith("db.") for key in attributes):
        return True
    if sum(child.span.kind in REMOTE_KINDS for child in node.children) == 1:
        return True
    return node.duration_ns >= MIN_REMOTE_CALL_NS and bool(_REMOTE_NAME.search(_words(node)))


def _words(node: Node) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", node.operation.name).lower()


def _n_plus_one(run: list[Node], asked: str) -> Incident:
    parent = run[0].parent
    assert parent
    total = sum(node.duration_ns for node in run)
    return Incident(
        kind="n_plus_one",
        cause=parent.operation.name,
        title=f"{run[0].label} was called {len(run):,} times, one after another, by {parent.label}",
        detail=f"The calls took {duration(total)} of the caller's {duration(parent.duration_ns)}."
        + (f" They ask for {quote(asked, 120)}." if asked else ""),
        weight=total,
        culprits=run,
        affected=[parent],
    )
