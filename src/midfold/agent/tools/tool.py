"""A tool, in no framework's terms, so that the analyst, its subagents and MCP can share it."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from midfold.errors import MidfoldError

Schema = dict[str, Any]


@dataclass(frozen=True)
class Result:
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Tool:
    """`run` takes the arguments by name, and raises MidfoldError with advice for a bad call."""

    name: str
    description: str
    parameters: Schema
    run: Callable[..., str | Awaitable[str]]

    async def call(self, arguments: Mapping[str, Any]) -> Result:
        try:
            values = self._read(arguments)
            if inspect.iscoroutinefunction(self.run):
                return Result(await self.run(**values))
            return Result(str(await asyncio.to_thread(self.run, **values)))
        except MidfoldError as error:
            return Result(str(error), is_error=True)

    def _read(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Models send null or "" for what they mean to leave out, and "3" for 3."""
        known = self.parameters["properties"]
        given = {key: value for key, value in arguments.items() if value not in (None, "")}
        usage = f"Call {self.name}({', '.join(known)})."
        if unknown := [key for key in given if key not in known]:
            raise MidfoldError(f"There is no argument {unknown[0][:40]!r}. {usage}")
        if missing := [key for key in self.parameters.get("required", ()) if key not in given]:
            raise MidfoldError(f"The argument {missing[0]!r} is missing. {usage}")
        return {key: _convert(key, value, known[key]) for key, value in given.items()}


def parameters(*required: str, **properties: Schema) -> Schema:
    """The JSON schema of a tool's arguments."""
    schema = {"type": "object", "properties": properties}
    return {**schema, "required": list(required)} if required else schema


def _convert(key: str, value: Any, schema: Schema) -> Any:
    text = value if isinstance(value, str) else json.dumps(value)
    word = text.strip().lower()
    if choices := schema.get("enum"):
        if word not in choices:
            raise MidfoldError(f"{key!r} must be one of: {', '.join(choices)}.")
        return word
    match schema.get("type"):
        case "string":
            return text.encode(errors="replace").decode()
        case "boolean":
            if word not in ("true", "false"):
                raise MidfoldError(f"{key!r} must be true or false.")
            return word == "true"
        case "integer":
            if not word.isdecimal() or len(word) > 12:
                raise MidfoldError(f"{key!r} must be a whole number, such as 0 or 20.")
            return int(word)
    return value
