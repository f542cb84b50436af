"""What a request holds beside its messages, and the checks on what the caller gave."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from midfold.context.core.log import plain
from midfold.formats.content import as_json, read_content
from midfold.formats.tokens import MESSAGE_TOKENS
from midfold.text.tokens import Count


@dataclass(frozen=True)
class Overhead:
    tool_tokens: int = 0
    tokens: int = 0  # of the tools and of a system prompt that goes outside the messages
    parameters: Collection[str] = ()

    @classmethod
    def of(cls, tools: Sequence[Any] | None, system: Any, count: Count) -> "Overhead":
        schemas = plain(tools or [])
        tool_tokens = count(as_json(schemas)) if schemas else 0
        system_tokens = MESSAGE_TOKENS + count(read_content(plain(system))[0]) if system else 0
        return cls(tool_tokens, tool_tokens + system_tokens, _parameter_names(schemas))


def checked_budget(budget: int) -> int:
    if isinstance(budget, bool) or not isinstance(budget, int | float):
        raise TypeError(f"The budget is a number of tokens, not {budget!r}.")
    return int(budget)


def checked_pins(pins: Collection[int], length: int) -> frozenset[int]:
    if outside := [pin for pin in pins if not -length <= pin < length]:
        raise ValueError(f"Cannot pin position {outside[0]} in a history of {length} messages.")
    return frozenset(pin % length for pin in pins)


def checked_tool_names(names: Collection[str]) -> frozenset[str]:
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"keep_latest is a list of tools' names, such as ['todo'], not {names!r}.")
    return frozenset(names)


def _parameter_names(schema: Any) -> set[str]:
    if isinstance(schema, list):
        return set().union(*map(_parameter_names, schema))
    if not isinstance(schema, Mapping):
        return set()
    properties = schema.get("properties")
    names = set(properties) if isinstance(properties, Mapping) else set()
    return names | _parameter_names(list(schema.values()))
