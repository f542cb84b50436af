"""Takes generated histories through the documented loop, against the strict provider."""

import copy
import json
import random
from dataclasses import dataclass, field

from anthropic.types.beta import BetaMessageParam
from openai.types.chat import ChatCompletionMessageParam
from openai.types.responses import ResponseInputItemParam

from midfold import BudgetTooSmall, Fold, Session
from midfold.context.core import invariants
from tests.context.provider_histories import SEND, Anthropic, Chat, Responses
from tests.support.provider import Provider
from tests.support.provider_schemas import conforms

REQUESTS_IN_A_ROW = 3  # are made from a random point on, and then the last
APIS = {
    "openai": (Chat, "/chat/completions", "messages", ChatCompletionMessageParam),
    "openai-responses": (Responses, "/responses", "input", ResponseInputItemParam),
    "anthropic": (Anthropic, "/messages", "messages", BetaMessageParam),
}


@dataclass
class Outcome:
    views: int = 0
    altered: int = 0  # views that differ from their history
    retries: int = 0  # after the provider's limit on images
    faults: list[str] = field(default_factory=list)


def send(provider, format, messages, **body):
    """The provider's answer, in process."""
    _, path, key, _ = APIS[format]
    status, _, answer = provider.answer(
        path, {}, {"model": "m", "max_tokens": 9, key: messages} | body
    )
    return status, answer


def arbitrary(middle):
    """Any policy's choice must give a valid view, so keep steps with no regard for each other."""
    rng = random.Random(len(middle.history))
    return Fold("A note.", keep=[step.position for step in middle.steps if rng.random() < 0.5])


def origins():
    """Sessions to fork. The default is the slowest, so it takes one history in ten."""
    return [Session(9_000), *[Session(9_000, policy=arbitrary, retrieval=False)] * 9]


def play(seed, origins):
    """Follow the documented loop through one history."""
    rng = random.Random(seed)
    format = rng.choice(
        ["anthropic", "anthropic", "openai-responses", "openai-responses", "openai"]
    )
    writer, budget = APIS[format][0](rng), rng.choice([2_000, 2_500, 3_000, 5_000, 9_000])
    session = rng.choice(origins).fork(format=format, scope=str(seed))
    provider = Provider(window=budget, max_images=rng.choice([2, 100]))
    outcome, history = Outcome(), []
    script = writer.history()
    sends = [n for n, message in enumerate(script) if message is SEND]
    start = rng.randrange(len(sends))
    made = {*sends[start : start + REQUESTS_IN_A_ROW], sends[-1]}
    for n, message in enumerate(script):
        if message is not SEND:
            history.append(message)
        elif n not in made:
            continue
        elif fault := _request(session, budget, provider, format, history, writer.kept, outcome):
            outcome.faults.append(f"seed {seed}, {format}, {len(history)} messages: {fault}")
            break
    session.erase()
    return outcome


def _request(session, budget, provider, format, history, kept, outcome):
    before = copy.deepcopy(history[-4:])
    while True:
        try:
            view = session.fit(history, budget=budget)
        except BudgetTooSmall as error:
            return str(error)
        outcome.views += 1
        outcome.altered += view.messages != history
        status, answer = send(provider, format, view.with_cache_marks())
        if status == 200:
            break
        if "Too much media" not in str(answer) or not session.overflowed(str(answer)):
            return str(answer)
        outcome.retries += 1
    session.observe(provider.requests[-1].tokens)
    if view.tokens > budget or history[-4:] != before:
        return "over budget, or the history was changed"
    if not invariants.faithful(session._log, session._journal.layout, view):
        return "not faithful"
    for message, source in zip(view.messages, view.sources, strict=True):
        is_new = source is None or message is not history[source]
        if is_new and not conforms(message, APIS[format][3]):
            return f"not of the SDK's type: {message!r:.600}"
    in_force = {key or n: value for n, (at, value, key) in enumerate(kept) if at < len(history)}
    shown = json.dumps(view.messages)
    return next((f"lost {v!r:.200}" for v in in_force.values() if json.dumps(v) not in shown), None)
