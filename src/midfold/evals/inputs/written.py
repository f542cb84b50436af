"""Probes that the user writes in YAML."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, BeforeValidator, Field, StringConstraints, model_validator

from midfold.evals.calls import leaves
from midfold.evals.inputs.files import Position, open_text
from midfold.evals.matching import whole
from midfold.evals.probes import ExpectedCall, Fact, Probe
from midfold.evals.transcript import Transcript

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Values = Annotated[
    tuple[_Text, ...],
    BeforeValidator(lambda given: given if isinstance(given, list) else [given]),
    Field(description="a value or a list of values; quote any that has # or :"),
]


class WrittenProbe(BaseModel, extra="forbid", frozen=True):
    question: _Text = Field(description="given, as text")
    expect: _Values = ()
    call: ExpectedCall | None = Field(None, description="a `name`, and any `arguments` by name")
    never_said: bool = Field(False, description="true or false")
    reject: _Values = ()
    evidence: _Values = ()
    conversation: str | None = Field(None, description="the `id` of a conversation")
    after: int | None = Field(None, ge=1, description="a number of turns, from 1")

    @model_validator(mode="after")
    def _expects_one_thing(self) -> Self:
        if self.never_said == bool(self.expect or self.call):
            raise ValueError("a probe needs either `expect` or `call`, or else `never_said: true`")
        return self

    @property
    def needed(self) -> tuple[str, ...]:
        """What must be in view: its `evidence`, or else the values that it expects."""
        if "evidence" in self.model_fields_set:
            return self.evidence
        passed = leaves(self.call.arguments if self.call else None)
        return (
            *self.expect,
            *(v for v in passed if v.lower() not in ("", "true", "false", "null")),
        )

    def place(self, transcript: Transcript, sweep: Sequence[int] | None) -> Iterator[Probe]:
        """Ask after each N of the sweep at which the evidence has been given, or at the end."""
        if self.conversation not in (None, transcript.name):
            return
        found = {value: transcript.first_mention(value) for value in self.needed}
        facts = tuple(Fact(value, at) for value, at in found.items() if at is not None)
        if len(facts) < len(found):
            return
        ends = [*transcript.turn_starts[1:], len(transcript.messages)]
        for turns in [self.after] if self.after else sweep or [len(ends)]:
            if turns <= len(ends) and all(fact.position < ends[turns - 1] for fact in facts):
                yield Probe(
                    "tool call" if self.call else "question" if self.expect else "never said",
                    turns,
                    ends[turns - 1],
                    self.question,
                    facts,
                    expected=self.expect,
                    call=self.call,
                    rivals="|".join(whole(re.escape(value)) for value in self.reject),
                )


class _Loader(yaml.BaseLoader):
    """Leaves every scalar as text, so that an id such as 0071, 12e45 or NO stays as written."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            mark = self.get_mark()
            raise yaml.MarkedYAMLError(problem="aliases are not supported", problem_mark=mark)
        return super().compose_node(parent, index)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = []
        for key, _ in node.value:
            if key.value in seen:
                problem = f"{key.value!r} is given twice; each probe starts with a dash"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.append(key.value)
        return super().construct_mapping(node, deep)


def read_probes(path: Path) -> list[tuple[Position, WrittenProbe]]:
    with open_text(Position(path)) as file:
        text = file.read()
    try:
        entries = list(_entries(text))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        Position(path, line).fail(f"not valid YAML ({error.problem})")
    except yaml.reader.ReaderError as error:
        Position(path, text.count("\n", 0, error.position) + 1).fail(error.reason)
    except RecursionError:
        Position(path).fail("it is nested too deeply")
    if not entries:
        Position(path).fail("it holds no probes")
    return [(at := Position(path, line), at.load(WrittenProbe, fields)) for line, fields in entries]


def _entries(text: str) -> Iterator[tuple[int, Any]]:
    """Each probe and its line, from a list, a list under `probes:`, or a document each."""
    for root in yaml.compose_all(text, _Loader):
        if isinstance(root, yaml.MappingNode) and [k.value for k, _ in root.value] == ["probes"]:
            root = root.value[0][1]
        for node in root.value if isinstance(root, yaml.SequenceNode) else [root]:
            if node.value:
                yield node.start_mark.line + 1, _Loader("").construct_document(node)
