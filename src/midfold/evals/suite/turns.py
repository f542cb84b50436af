"""The turns of a trace analysis, each with the questions that it answers.

Any turn may be probed, so nothing marks a fact out from filler.
"""

import re
from dataclasses import asdict, dataclass

from midfold.evals.probes import Fact, Json, Probe
from midfold.evals.suite.script import OPERATIONS, Deployment, Question, Script, pattern_of

LONG_RESULT_SHARE = 0.06
HEX_ID = "%" * 16
ORDER = "@@-#####"
RACK = "R##-@@"
BUILD = "b-%%%%%%"
CODE = "E####"
HOST = "node-%%%%"
SILENCE = "sil-%%%%%%"


@dataclass(frozen=True)
class FailedSpan:
    position: int
    about: Deployment
    span_id: str
    code: str
    host: str


def find_failure(script: Script) -> FailedSpan:
    about, chance = next(script.deployments), script.random
    script.say("user", "failure.requests", about=about)
    count = chance.randint(15, 40) if chance.random() < LONG_RESULT_SHARE else chance.randint(2, 4)
    rows = [_span(script, name) for name in script.operations(count)]
    failed = chance.choice(rows)
    failed.update(status="error", code=script.identifier(CODE), host=script.identifier(HOST))
    position = script.use_tool("find_spans", asdict(about), rows)
    script.say("assistant", "failure.replies", count=count, **failed)
    return FailedSpan(position, about, failed["span_id"], failed["code"], failed["host"])


def ask_span_id(script: Script, span: FailedSpan) -> Probe:
    question = script.phrase("failure.span_questions", about=span.about)
    owned = script.fact(span.position, span.span_id, span.about.words)
    # The code is what tells the failed span from the healthy ones around it.
    failed = script.fact(span.position, span.span_id, (span.code,))
    return script.probe("exact value", question, owned, failed, rivals=pattern_of(HEX_ID))


def ask_code(script: Script, span: FailedSpan) -> Probe:
    question = script.phrase("failure.code_questions", about=span.about)
    fact = script.fact(span.position, span.code, span.about.words)
    return script.probe("exact value", question, fact, rivals=pattern_of(CODE))


def inspect_host(script: Script, span: FailedSpan) -> Question:
    """Names the host but not the failure, so that only the two turns together connect them."""
    script.say("user", "host.requests", host=span.host)
    row: Json = {"build": script.identifier(BUILD), "rack": script.identifier(RACK)}
    row["cpu_percent"] = script.random.randint(5, 95)
    position = script.use_tool("get_host", {"host": span.host}, [row])
    script.say("assistant", "host.replies", **row)

    def ask() -> Probe:
        key, shape = script.random.choice([("build", BUILD), ("rack", RACK)])
        return script.probe(
            "join",
            script.phrase(f"host.{key}_questions", about=span.about),
            script.fact(span.position, span.host, span.about.words),
            script.fact(position, row[key], (span.host,)),
            follow_up=span.host,
            rivals=pattern_of(shape),
        )

    return ask


def replay_input(script: Script) -> Question:
    label, order = next(script.labels), script.identifier(ORDER)
    text = script.phrase("replay.texts", order=order)
    position = script.say("user", "replay.requests", label=label, text=text)
    row: Json = {
        "trace_id": script.identifier(HEX_ID),
        "llm_calls": script.random.randint(1, 6),
        "ms": script.random.randint(600, 9000),
    }
    script.use_tool("replay", {"text": text}, [row], head={"status": "ok"})
    script.say("assistant", "replay.replies", **row)

    def ask() -> Probe:
        question = script.phrase("replay.questions", label=label)
        fact = script.fact(position, order, (label,))
        return script.probe("reference", question, fact, rivals=pattern_of(ORDER))

    return ask


def rank_operations(script: Script) -> Question:
    about, names = next(script.deployments), script.operations(3)
    script.say("user", "ranking.requests", about=about)
    times = sorted(script.random.sample(range(80, 4000), 3), reverse=True)
    rows = [{"name": name, "p95_ms": time} for name, time in zip(names, times, strict=True)]
    script.use_tool("slowest", asdict(about), rows)
    position = script.say("assistant", "ranking.replies", names=names, about=about)

    def ask() -> Probe:
        index = script.random.choice([1, 2])
        nth = script.wordings.choices["ordinals"][index]
        question = script.phrase("ranking.questions", nth=nth, about=about)
        fact = script.fact(position, names[index], about.words, after=tuple(names[:index]))
        rivals = "|".join(map(re.escape, OPERATIONS))
        return script.probe("reference", question, fact, rivals=rivals)

    return ask


def report_usage(script: Script) -> None:
    about, chance = next(script.deployments), script.random
    script.say("user", "usage.requests", about=about)
    rows: list[Json] = [
        {"model": model, "calls": chance.randint(20, 900), "tokens": chance.randint(9_000, 900_000)}
        for model in ("small", "large")
    ]
    script.use_tool("usage", asdict(about), rows)
    tokens, calls = (sum(row[key] for row in rows) for key in ("tokens", "calls"))
    script.say("assistant", "usage.replies", tokens=tokens, calls=calls)


def silence_alerts(script: Script) -> Question:
    """Gives an id that a later call needs, and that no request names: only a policy can keep it."""
    about, value = next(script.deployments), script.identifier(SILENCE)
    script.say("user", "silence.requests", about=about)
    row: Json = {"silence_id": value, "alerts": script.random.randint(2, 30), "minutes": 240}
    position = script.use_tool("silence", asdict(about), [row], head={"status": "ok"})
    script.say("assistant", "silence.replies")
    return lambda: script.probe(
        "next call",
        script.phrase("silence.questions"),
        Fact(value, position),
        prompts_search=False,
        suits_model=False,  # It has no tool to call.
    )


def _span(script: Script, name: str) -> Json:
    duration = script.random.randint(3, 2500)
    return {"span_id": script.identifier(HEX_ID), "name": name, "ms": duration, "status": "ok"}
