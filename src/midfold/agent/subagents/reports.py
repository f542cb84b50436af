"""What Search and Augment tell the main agent. Code writes the counts, and cites the ids."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from midfold.agent.models import explain_failure
from midfold.agent.subagents.batching import Passage, pack
from midfold.agent.subagents.items import Item
from midfold.agent.subagents.labelling import Labelling
from midfold.agent.subagents.questions import YES
from midfold.agent.subagents.reader import SUMMARY_TOKENS, Reader
from midfold.context.shrink import shrink
from midfold.context.tokens import estimate
from midfold.traces.wording import counted, quote

EXCERPT_TOKENS = 50
FINDING_TOKENS = 300
FEW_FINDINGS = 8  # So few are quoted, and need no summary.
FAN_IN = 30
IDS_A_LINE = 3


async def search_report(job: Labelling, check: Callable[[str, str], str], max_tokens: int) -> str:
    """`check` marks what a summary says that its evidence does not."""
    alike: defaultdict[str, list[Item]] = defaultdict(list)
    for item in job.items:
        if job.values.get(item) == YES:
            alike[item.text].append(item)
    matches = sum(map(len, alike.values()))
    head = [f"{job.coverage('Read')} {matches:,} matched, by a model's judgement."]
    if matches:
        head.append(f"All of them: {_query(job)} AND value = '{YES}'")
    if len(alike) > FEW_FINDINGS and not job.problem:
        summary = await _summary(job.reader, list(alike))
        head.append(shrink(check(summary, "\n".join(alike)), max_tokens // 3))
    commonest = sorted(alike.values(), key=len, reverse=True)
    lines = (f"{_ids(items)}: {_excerpt(items[0].text)}" for items in commonest)
    return _within(max_tokens, head, lines, len(commonest))


def augment_report(job: Labelling, max_tokens: int) -> str:
    head = [job.coverage("Labelled"), f"The labels are a model's. All of them: {_query(job)}"]
    counts = Counter(job.values.values())
    labelled: defaultdict[str, list[Item]] = defaultdict(list)
    for item in filter(job.values.__contains__, job.items):
        labelled[job.values[item]].append(item)
    lines = (
        f"{quote(value)}: {counted(count, job.scope.unit)}, {_ids(labelled[value])}"
        for value, count in counts.most_common()
    )
    return _within(max_tokens, head, lines, len(counts))


async def _summary(reader: Reader, findings: list[str]) -> str:
    try:
        return await _merged(reader, findings)
    except Exception as error:  # The matches stand without it.
        if failure := explain_failure(error, reader.model):
            return f"There is no summary: {failure}"
        raise


async def _merged(reader: Reader, findings: list[str]) -> str:
    """Summarise the findings in groups, then the summaries, until one is left."""
    room = reader.passage_room
    size = min(FINDING_TOKENS, room // 3)
    while True:
        short = [shrink(text, size) for text in findings]
        passages = [Passage(text, estimate(text), "") for text in short]
        groups = pack(passages, lambda it: max(1 / FAN_IN, min(0.5, (it.tokens + 12) / room)))
        replies = await asyncio.gather(
            *(reader.summary([passage.text for passage in group]) for group in groups),
            return_exceptions=True,
        )
        findings = []
        for reply in replies:
            if isinstance(reply, BaseException):
                raise reply
            findings.append(shrink(reply, SUMMARY_TOKENS))
        if len(findings) == 1:
            return findings[0]


def _query(job: Labelling) -> str:
    is_family = job.reader.question.variations
    name = f"LIKE '{job.name}.%'" if is_family else f"= '{job.name}'"
    return f"SELECT {job.scope.unit}_id, value FROM annotations WHERE name {name}"


def _ids(items: Sequence[Item]) -> str:
    key = "span_id" if items[0].span_id else "trace_id"
    more = f" and {len(items) - IDS_A_LINE:,} more" if len(items) > IDS_A_LINE else ""
    return " ".join(f"{key}={item.id}" for item in items[:IDS_A_LINE]) + more


def _excerpt(text: str) -> str:
    return quote(shrink(text, EXCERPT_TOKENS), limit=None)


def _within(max_tokens: int, head: list[str], lines: Iterable[str], total: int) -> str:
    shown: list[str] = []
    room = max_tokens - estimate("\n".join(head)) - 15
    for line in lines:
        room -= estimate(line) + 1
        if room < 0:
            shown.append(f"[{total - len(shown):,} more lines are left out.]")
            break
        shown.append(line)
    return shrink("\n".join([*head, *shown]), max_tokens)
