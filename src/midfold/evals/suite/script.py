"""A conversation being written, and the names and ids that it draws on."""

import itertools
import json
import math
import random
import re
import string
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from midfold.evals.calls import exchange
from midfold.evals.matching import fact_in, whole
from midfold.evals.probes import Fact, Json, Probe
from midfold.evals.suite.results import lay_out
from midfold.evals.suite.wordings import Wordings
from midfold.formats.message import Call

_SERVICES = (
    "checkout billing search inventory shipping gateway catalog ledger pricing profile "
    "scheduler notifier uploads reviews ranking refunds invoicing routing chatbot embedder "
    "moderation export webhook identity coupons storefront analytics translator booking payroll"
)
_TENANT_STARTS = (
    "blue iron north oak red silver stone sun west amber cedar clear "
    "copper east fox gold green high lake maple moon pine river star"
)
_TENANT_ENDS = "field gate works line port ridge bank mart soft wave craft point view way wood labs"
_VERBS = "fetch load write scan lock parse render merge sign rank flush verify"
_NOUNS = "cart cache index ledger quota session token batch policy receipt schema queue"
OPERATIONS = [f"{noun}.{verb}" for noun in _NOUNS.split() for verb in _VERBS.split()]
_ALPHABETS = {"#": string.digits, "%": "0123456789abcdef", "@": "BCDFGHJKLMNPQRSTVWXZ"}

# Makes a turn's probe, once the whole conversation has been written.
Question = Callable[[], Probe]


@dataclass(frozen=True)
class Deployment:
    """What a turn is about. Other turns share its tenant or its service, but never both."""

    tenant: str
    service: str

    @property
    def words(self) -> tuple[str, str]:
        return self.tenant, self.service


class Script:
    def __init__(self, seed: str, turns: int, wordings: Wordings) -> None:
        self.random, self.turns, self.wordings = random.Random(seed), turns, wordings
        self.messages: list[Json] = [{"role": "system", "content": self.phrase("system")}]
        self.deployments = self._deployments(turns)
        self.labels = _labels(wordings.choices["labels"], self.phrase("space"))
        self._issued: set[str] = set()

    def phrase(self, key: str, /, about: Deployment | None = None, **values: Any) -> str:
        """One of the wordings under `key`, filled in."""
        wording = self.random.choice(self.wordings.choices[key])
        return wording.format(**(asdict(about) if about else {}), **values)

    def identifier(self, shape: str) -> str:
        """A value not yet used: in `shape`, # is a digit, % a hex digit and @ a capital."""
        while True:
            value = "".join(self.random.choice(_ALPHABETS.get(mark, mark)) for mark in shape)
            if value not in self._issued:
                self._issued.add(value)
                return value

    def operations(self, count: int) -> list[str]:
        return self.random.sample(OPERATIONS, count)

    def say(self, role: str, key: str, /, **values: Any) -> int:
        """Add a message, and return its position."""
        self.messages.append({"role": role, "content": self.phrase(key, **values)})
        return len(self.messages) - 1

    def slip_in(self, position: int, aside: str) -> None:
        """Before or after what the message at `position` says."""
        parts = [aside, self.messages[position]["content"]]
        self.random.shuffle(parts)
        self.messages[position]["content"] = self.phrase("space").join(parts)

    def use_tool(
        self, name: str, arguments: Json, rows: list[Json], head: Json | None = None
    ) -> int:
        """Add a call and its result, and return the result's position."""
        result = lay_out(self.random, head or arguments, rows)
        call = Call(f"call_{len(self.messages)}", name, json.dumps(arguments))
        self.messages += exchange("openai", call, result)
        return len(self.messages) - 1

    def probe(self, kind: str, question: str, *facts: Fact, **more: Any) -> Probe:
        """The answer is the last fact's value. With no facts, it is that this was never said."""
        more = {"expected": tuple(fact.value for fact in facts[-1:]), **more}
        language, loaded = self.wordings.language, len(self.messages)
        return Probe(kind, self.turns, loaded, question, facts, language=language, **more)

    def fact(
        self, position: int, value: str, beside: tuple[str, ...], after: tuple[str, ...] = ()
    ) -> Fact:
        return fact_in(self.messages[position]["content"], position, value, beside, after)

    def _deployments(self, turns: int) -> Iterator[Deployment]:
        """Few enough names that each comes up many times, which makes the distractors."""
        services = _SERVICES.split()
        services = self.random.sample(services, min(math.isqrt(turns) + 1, len(services)))
        names = [a + b for a in _TENANT_STARTS.split() for b in _TENANT_ENDS.split()]
        tenants = self.random.sample(names, turns // len(services) + 4)
        deployments = [Deployment(tenant, service) for tenant in tenants for service in services]
        self.random.shuffle(deployments)
        return iter(deployments)


def pattern_of(shape: str) -> str:
    """A regular expression for every identifier of this shape."""
    marks = (f"[{_ALPHABETS[mark]}]" if mark in _ALPHABETS else re.escape(mark) for mark in shape)
    return whole("".join(marks))


def _labels(nouns: Sequence[str], space: str) -> Iterator[str]:
    for suffix in itertools.chain([""], map(str, itertools.count(2))):
        for noun, letter in itertools.product(nouns, string.ascii_uppercase):
            yield f"{noun}{space}{letter}{suffix}"
