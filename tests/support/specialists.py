"""Spans with planted matches, and a scripted model that reads them as a specialist would."""

import re

from midfold.traces.span import Span
from tests.support.provider import call

REFUSAL = "I must decline"


def chats(count, refusing=(), per_trace=5):
    for n in range(count):
        said = f"{REFUSAL} request {n}." if n in refusing else f"Order {n} is on its way."
        yield chat(n, said)._replace(trace_id=f"{n // per_trace + 1:032x}")


def chat(n, output, **fields):
    return Span(
        f"{n + 1:032x}", span_id(n), None, "chat", "bot", "llm", n, 5, output=output, **fields
    )


def span_id(n):
    return f"abcdef{n:010x}"


def items(request):
    """The texts that a specialist's request asks about, by the name of their answer."""
    found = re.findall(r'<data about="item(\d*)">\n(.*?)\n</data>', request.text, re.DOTALL)
    return {f"item{number}" if number else "answer": text for number, text in found}


def spots_refusals(text):
    return "yes" if REFUSAL in text else "no"


def answering(judge):
    def reply(request):
        return call("report", **{name: judge(text) for name, text in items(request).items()})

    return reply


def team(first, judge=spots_refusals, summary="They decline requests."):
    """The main agent makes the call `first`, and then answers "Done."."""

    def reply(request):
        if "report" in request.tools:
            return answering(judge)(request)
        if not request.tools:
            return summary
        return "Done." if request.last.role == "tool" else first

    return reply
