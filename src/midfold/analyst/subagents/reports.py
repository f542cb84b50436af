"""What Search and Augment tell the main agent. Code writes the counts, and cites the ids."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from midfold.analyst.checking import Checker
from midfold.analyst.subagents.batching import FRAME_TOKENS, Passage, pack
from midfold.analyst.subagents.items import Item
from midfold.analyst.subagents.labelling import Labelling
from midfold.analyst.subagents.questions import YES
from midfold.analyst.subagents.reader import SUMMARY_TOKENS, Reader
from midfold.context.shrink import shrink
from midfold.models import explain_failure
from midfold.text.lines import fit_lines
from midfold.text.tokens import estimate
from midfold.traces.wording import counted, quote

EXCERPT_TOKENS = 50
FINDING_TOKENS = 300
FEW_FINDINGS = 8  # So few are quoted, and need no summary.
FAN_IN = 30
IDS_A_LINE = 3
_LEFT_OUT = "[{:,} more lines are left out.]".format


async def search_report(job: Labelling, checker: Checker, max_tokens: int) -> str:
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
        head.append(shrink(checker.check(summary, "\n".join(alike)).text, max_tokens // 3))
    commonest = sorted(alike.values(), key=len, reverse=True)
    lines = (f"{_ids(items)}: {_excerpt(items[0].text)}" for items in commonest)
    return fit_lines(head, lines, len(commonest), max_tokens, _LEFT_OUT)


def augment_report(job: Labelling, max_tokens: int) -> str:
    head = [job.coverage("Labelled"), f"The labels are a model's. All of them: {_query(job)}"]
    labelled: defaultdict[str, list[Item]] = defaultdict(list)
    for item in filter(job.values.__contains__, job.items):
        labelled[job.values[item]].append(item)
    lines = (
        f"{quote(value)}: {counted(len(items), job.selection.unit)}, {_ids(items)}"
        for value, items in sorted(labelled.items(), key=lambda each: -len(each[1]))
    )
    return fit_lines(head, lines, len(labelled), max_tokens, _LEFT_OUT)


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
        groups = pack(
            passages, lambda it: max(1 / FAN_IN, min(0.5, (it.tokens + FRAME_TOKENS) / room))
        )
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
    return f"SELECT {job.selection.unit}_id, value FROM annotations WHERE name {name}"


def _ids(items: Sequence[Item]) -> str:
    key = "span_id" if items[0].span_id else "trace_id"
    more = f" and {len(items) - IDS_A_LINE:,} more" if len(items) > IDS_A_LINE else ""
    return " ".join(f"{key}={item.id}" for item in items[:IDS_A_LINE]) + more


def _excerpt(text: str) -> str:
    return quote(shrink(text, EXCERPT_TOKENS), limit=None)
