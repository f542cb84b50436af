"""A conversation being written, and the names and ids that it draws on."""

import itertools
import json
import math
import random
import re
import string
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from midfold.evals.matching import fact_in
from midfold.evals.probes import Fact, Json

SYSTEM_PROMPT = (
    "You help an engineer analyse traces. Answer in one short sentence, with ids exactly as "
    "written. If asked for something that never came up, reply: That was never said."
)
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
_LABELS = ("input", "sample", "case", "payload", "example")
_ALPHABETS = {"#": string.digits, "%": "0123456789abcdef", "@": "BCDFGHJKLMNPQRSTVWXZ"}


@dataclass(frozen=True)
class Subject:
    """What a turn is about. Other turns share its tenant or its service, but never both."""

    tenant: str
    service: str

    @property
    def words(self) -> tuple[str, str]:
        return self.tenant, self.service


class Script:
    def __init__(self, seed: str, turns: int) -> None:
        self.random = random.Random(seed)
        self.messages: list[Json] = [{"role": "system", "content": SYSTEM_PROMPT}]
        self.subjects = self._subjects(turns)
        self.labels = _labels()
        self._issued: set[str] = set()

    def phrase(self, *wordings: str, **values: Any) -> str:
        return self.random.choice(wordings).format(**values)

    def identifier(self, shape: str) -> str:
        """A value not yet used: in `shape`, # is a digit, % a hex digit and @ a capital."""
        while True:
            value = "".join(self.random.choice(_ALPHABETS.get(mark, mark)) for mark in shape)
            if value not in self._issued:
                self._issued.add(value)
                return value

    def operations(self, count: int) -> list[str]:
        return self.random.sample(OPERATIONS, count)

    def say(self, role: str, text: str) -> int:
        """Add a message, and return its position."""
        self.messages.append({"role": role, "content": text})
        return len(self.messages) - 1

    def use_tool(self, name: str, arguments: Json, result: str) -> int:
        """Add a call and its result, and return the result's position."""
        call_id = f"call_{len(self.messages)}"
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": call_id, "type": "function", "function": function}
        self.messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": result})
        return len(self.messages) - 1

    def fact(
        self, position: int, value: str, beside: tuple[str, ...], after: tuple[str, ...] = ()
    ) -> Fact:
        return fact_in(self.messages[position]["content"], position, value, beside, after)

    def _subjects(self, turns: int) -> Iterator[Subject]:
        """Few enough names that each comes up many times, which makes the distractors."""
        services = _SERVICES.split()
        services = self.random.sample(services, min(math.isqrt(turns) + 1, len(services)))
        names = [a + b for a in _TENANT_STARTS.split() for b in _TENANT_ENDS.split()]
        tenants = self.random.sample(names, turns // len(services) + 2)
        subjects = [Subject(tenant, service) for tenant in tenants for service in services]
        self.random.shuffle(subjects)
        return iter(subjects)


def pattern_of(shape: str) -> str:
    """A regular expression for every identifier of this shape."""
    marks = (f"[{_ALPHABETS[mark]}]" if mark in _ALPHABETS else re.escape(mark) for mark in shape)
    return rf"\b{''.join(marks)}\b"


def _labels() -> Iterator[str]:
    for suffix in itertools.chain([""], map(str, itertools.count(2))):
        for noun, letter in itertools.product(_LABELS, string.ascii_uppercase):
            yield f"{noun} {letter}{suffix}"
