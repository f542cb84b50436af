"""Probes that the user writes in YAML."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from midfold.evals.calls import leaves
from midfold.evals.inputs.files import Position, open_text
from midfold.evals.probes import ExpectedCall, Fact, Probe
from midfold.evals.transcript import Transcript

KEYS = ("question", "expect", "call", "never_said", "reject", "evidence", "conversation", "after")


@dataclass(frozen=True)
class WrittenProbe:
    position: Position
    question: str
    expected: tuple[str, ...]
    call: ExpectedCall | None
    rejected: tuple[str, ...]
    evidence: tuple[str, ...]
    conversation: str | None
    after: int | None

    def place(self, transcript: Transcript, sweep: Sequence[int] | None) -> Iterator[Probe]:
        """Ask after each N of the sweep at which the evidence has been given, or at the end."""
        if self.conversation not in (None, transcript.conversation.name):
            return
        found = {value: transcript.first_mention(value) for value in self.evidence}
        facts = tuple(Fact(value, at) for value, at in found.items() if at is not None)
        if len(facts) < len(found):
            return
        ends = [*transcript.turn_starts[1:], len(transcript.conversation.messages)]
        for turns in [self.after] if self.after else sweep or [len(ends)]:
            if turns <= len(ends) and all(fact.position < ends[turns - 1] for fact in facts):
                yield Probe(
                    "tool call" if self.call else "question" if self.expected else "never said",
                    turns,
                    ends[turns - 1],
                    self.question,
                    facts,
                    expected=self.expected,
                    call=self.call,
                    rivals="|".join(rf"(?<!\w){re.escape(v)}(?!\w)" for v in self.rejected),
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


def read_probes(path: Path) -> list[WrittenProbe]:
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
    return [_probe(fields, Position(path, line)) for line, fields in entries]


def _entries(text: str) -> Iterator[tuple[int, Any]]:
    """Each probe and its line, from a list, a list under `probes:`, or a document each."""
    for root in yaml.compose_all(text, _Loader):
        if isinstance(root, yaml.MappingNode) and [k.value for k, _ in root.value] == ["probes"]:
            root = root.value[0][1]
        for node in root.value if isinstance(root, yaml.SequenceNode) else [root]:
            if node.value:
                yield node.start_mark.line + 1, _Loader("").construct_document(node)


def _probe(fields: Any, position: Position) -> WrittenProbe:
    if not isinstance(fields, dict) or not isinstance(fields.get("question") or None, str):
        position.fail("a probe needs a `question`")
    if unknown := [key for key in fields if key not in KEYS]:
        position.fail(f"`{unknown[0]}` is not one of {', '.join(KEYS)}")
    expected, call = _values(fields, "expect", position), _call(fields.get("call"), position)
    never_said = str(fields.get("never_said")).lower() in ("true", "yes")
    if never_said == bool(expected or call):
        position.fail("a probe needs either `expect` or `call`, or else `never_said: true`")
    evidence = (*expected, *(_call_values(call) if call else ()))
    after = str(fields.get("after", ""))
    if after and not re.fullmatch(r"[1-9][0-9]{0,8}", after):
        position.fail("`after` must be a number of turns, from 1")
    return WrittenProbe(
        position,
        fields["question"],
        expected,
        call,
        _values(fields, "reject", position),
        _values(fields, "evidence", position) if "evidence" in fields else evidence,
        fields.get("conversation"),
        int(after) if after else None,
    )


def _values(fields: dict[str, Any], key: str, position: Position) -> tuple[str, ...]:
    values = fields.get(key, [])
    values = values if isinstance(values, list) else [values]
    if not all(isinstance(value, str) and value.strip() for value in values):
        position.fail(f"`{key}` must be a value or a list of values; quote any that has # or :")
    return tuple(value.strip() for value in values)


def _call(call: Any, position: Position) -> ExpectedCall | None:
    if call is None:
        return None
    fields = {"arguments": {}, **call} if isinstance(call, dict) else {}
    if {key: type(value) for key, value in fields.items()} != {"name": str, "arguments": dict}:
        position.fail("`call` must have a `name`, and may have a mapping of `arguments`")
    return ExpectedCall(fields["name"], fields["arguments"])


def _call_values(call: ExpectedCall) -> list[str]:
    return [v for v in leaves(call.arguments) if v.lower() not in ("", "true", "false", "null")]
