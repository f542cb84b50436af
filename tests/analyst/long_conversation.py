"""A long scripted conversation, for a test and for benchmarks/long_conversation.py."""

from dataclasses import dataclass, field

from midfold import MidfoldError
from midfold.analyst.analyst import Analyst
from midfold.analyst.events import Fitted
from tests.support.provider import call, together


@dataclass
class Record:
    failures: list[str] = field(default_factory=list)
    views: list[Fitted] = field(default_factory=list)
    recalled: int = 0


async def converse(workspace, provider, turns, resume_every=10):
    """Each turn reads widely and cites a span. Every seventh asks for a span from long before."""
    spans = workspace.spans.find(order="slowest", limit=turns)
    record, cited = Record(), []

    def note(event):
        if isinstance(event, Fitted):
            record.views.append(event)

    for number in range(turns):
        if number % resume_every == 0:
            analyst = Analyst(workspace, "long")
        span = spans[number % len(spans)]
        question = f"Question {number}: what about ticket{number}x?"
        reads = _reads(span)[number % 4]
        if is_recall := number % 7 == 6:
            span, reads = (
                cited[number // 7],
                call("recall", query=f"verdict{number // 7}x"),
            )
        cited.append(span)
        provider.script = [reads, f"My verdict{number}x is span {span.span_id}."]
        try:
            answer = await analyst.ask(question, note)
        except MidfoldError as error:
            record.failures.append(f"turn {number}: {error}")
            continue
        request = provider.accepted[-1]
        checks = {
            "the answer lost its citation": answer.citations == (span.span_id,),
            "the question left the window": question in request.text,
            "the first question left the window": "Question 0:" in request.text,
            "recall missed an old answer": not is_recall or span.span_id in request.last.text,
        }
        record.failures += [f"turn {number}: {what}" for what, holds in checks.items() if not holds]
        record.recalled += is_recall
    return record


def _reads(span):
    ids = {"id": f"{span.trace_id}/{span.span_id}"}
    return [
        call("span", **ids),
        call("sql", query=f"SELECT * FROM spans WHERE duration_ns <= {span.duration_ns or 0}"),
        together(call("trace", id=span.trace_id), call("find_spans"), call("span", **ids)),
        call("analyse", what="critical_path", id=span.trace_id),
    ]
