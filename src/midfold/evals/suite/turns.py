"""The turns of a trace analysis. Any may be probed, so nothing marks a fact out from filler."""

from dataclasses import asdict, dataclass

from midfold.evals.probes import Json
from midfold.evals.suite.results import lay_out
from midfold.evals.suite.script import Script, Subject

LONG_RESULT_SHARE = 0.06
HEX_ID = "%" * 16
ORDER = "@@-#####"
RACK = "R##-@@"
BUILD = "b-%%%%%%"
CODE = "E####"
HOST = "node-%%%%"


@dataclass(frozen=True)
class Failure:
    position: int
    subject: Subject
    span_id: str
    code: str
    host: str


@dataclass(frozen=True)
class Inspection:
    position: int
    failure: Failure
    build: str
    rack: str


@dataclass(frozen=True)
class Replay:
    position: int
    label: str
    order: str


@dataclass(frozen=True)
class Ranking:
    position: int
    subject: Subject
    operations: list[str]


def find_failure(script: Script) -> Failure:
    subject, chance = next(script.subjects), script.random
    request = script.phrase(
        "Why are {tenant} requests to {service} failing?",
        "{tenant} is complaining about {service}. Can you look?",
        "Pull the latest {service} spans for {tenant}.",
        "We got paged: {service}, tenant {tenant}. What do the traces say?",
        **asdict(subject),
    )
    script.say("user", request)
    count = chance.randint(15, 40) if chance.random() < LONG_RESULT_SHARE else chance.randint(2, 4)
    rows = [_span(script, name) for name in script.operations(count)]
    failed = chance.choice(rows)
    failed |= {
        "status": "error",
        "code": script.identifier(CODE),
        "host": script.identifier(HOST),
    }
    result = lay_out(chance, asdict(subject), rows)
    position = script.use_tool("find_spans", asdict(subject), result)
    answer = script.phrase(
        "One of the {count} spans failed, in {name}. The rest look healthy.",
        "{name} gave up after {ms} ms with {code}; nothing else went wrong.",
        "The trouble starts in {name} (span {span_id}, {code}).",
        count=count,
        **failed,
    )
    script.say("assistant", answer)
    return Failure(position, subject, failed["span_id"], failed["code"], failed["host"])


def inspect_host(script: Script, failure: Failure) -> Inspection:
    """Names the host but not the failure, so that only the two turns together connect them."""
    request = script.phrase(
        "What is deployed on {host}?",
        "Ops wants the details of {host}.",
        "Is {host} healthy at the moment?",
        host=failure.host,
    )
    script.say("user", request)
    build, rack = script.identifier(BUILD), script.identifier(RACK)
    row = {"build": build, "rack": rack, "cpu_percent": script.random.randint(5, 95)}
    query = {"host": failure.host}
    position = script.use_tool("get_host", query, lay_out(script.random, query, [row]))
    answer = script.phrase(
        "It is up, at {cpu_percent}% CPU.", "It runs {build} and is answering normally.", **row
    )
    script.say("assistant", answer)
    return Inspection(position, failure, build, rack)


def replay_input(script: Script) -> Replay:
    label, order = next(script.labels), script.identifier(ORDER)
    text = script.phrase(
        "Where is my parcel? I paid for {order} nine days ago and have heard nothing.",
        "Please cancel {order}, I picked the wrong size.",
        "You charged me twice for {order} and I want one of the payments back.",
        "Can {order} go to my office instead? I am away from home next week.",
        order=order,
    )
    request = script.phrase(
        'Call this {label}: "{text}" Run it through the bot.',
        'A customer wrote "{text}" Replay that; I will refer to it as {label}.',
        'Next up is {label}. "{text}"',
        label=label,
        text=text,
    )
    position = script.say("user", request)
    row = {
        "trace_id": script.identifier(HEX_ID),
        "llm_calls": script.random.randint(1, 6),
        "ms": script.random.randint(600, 9000),
    }
    script.use_tool("replay", {"text": text}, lay_out(script.random, {"status": "ok"}, [row]))
    script.say(
        "assistant", "The bot answered in {ms} ms, with {llm_calls} LLM calls.".format(**row)
    )
    return Replay(position, label, order)


def rank_operations(script: Script) -> Ranking:
    subject, names = next(script.subjects), script.operations(3)
    request = script.phrase(
        "Where does the time go in {service} for {tenant}?",
        "{tenant} says {service} feels sluggish. What should we optimise?",
        **asdict(subject),
    )
    script.say("user", request)
    times = sorted(script.random.sample(range(80, 4000), 3), reverse=True)
    rows = [{"name": name, "p95_ms": time} for name, time in zip(names, times, strict=True)]
    script.use_tool("slowest", asdict(subject), lay_out(script.random, asdict(subject), rows))
    answer = script.phrase(
        "Slowest in {service} for {tenant}:\n1. {names[0]}\n2. {names[1]}\n3. {names[2]}",
        "For {tenant}, {service} spends most in {names[0]}, then {names[1]}, then {names[2]}.",
        names=names,
        **asdict(subject),
    )
    return Ranking(script.say("assistant", answer), subject, names)


def report_usage(script: Script) -> None:
    subject, chance = next(script.subjects), script.random
    request = script.phrase(
        "How many tokens did {tenant} burn in {service} today?",
        "Give me LLM usage for {service}, {tenant} only.",
        **asdict(subject),
    )
    script.say("user", request)
    rows: list[Json] = [
        {"model": model, "calls": chance.randint(20, 900), "tokens": chance.randint(9_000, 900_000)}
        for model in ("small", "large")
    ]
    script.use_tool("usage", asdict(subject), lay_out(chance, asdict(subject), rows))
    tokens, calls = (sum(row[key] for row in rows) for key in ("tokens", "calls"))
    script.say("assistant", f"{tokens:,} tokens over {calls} calls, across both models.")


def _span(script: Script, name: str) -> Json:
    duration = script.random.randint(3, 2500)
    return {"span_id": script.identifier(HEX_ID), "name": name, "ms": duration, "status": "ok"}
