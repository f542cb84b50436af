"""A tool, in no framework's terms, so that the analyst, its subagents and MCP can share it."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError, create_model

from midfold.errors import MidfoldError

_WholeNumber = Annotated[int, Field(ge=0, lt=10**12)]
_EXPECTED = {"boolean": "true or false", "integer": "a whole number, such as 0 or 20"}


@dataclass(frozen=True)
class ToolResult:
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Tool:
    """The arguments are those of `run`, which raises MidfoldError with advice for a bad call."""

    name: str
    description: str
    run: Callable[..., str | Awaitable[str]]
    omitted: Collection[str] = ()  # arguments of `run` that are not offered

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """As a JSON schema, without the titles and defaults that would only cost tokens."""
        schema = self._arguments.model_json_schema()
        properties = {
            name: {key: field[key] for key in ("type", "enum") if key in field}
            for name, field in schema["properties"].items()
        }
        required = {"required": schema["required"]} if "required" in schema else {}
        return {"type": "object", "properties": properties, **required}

    async def call(self, arguments: Mapping[str, Any]) -> ToolResult:
        try:
            values = self._read(arguments)
            if inspect.iscoroutinefunction(self.run):
                return ToolResult(await self.run(**values))
            return ToolResult(str(await asyncio.to_thread(self.run, **values)))
        except MidfoldError as error:
            return ToolResult(str(error), is_error=True)

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        parameters = inspect.signature(self.run, eval_str=True).parameters.values()
        return _model(self.name, *(it for it in parameters if it.name not in self.omitted))

    def _read(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Models send null or "" for what they mean to leave out, "3" for 3 and 3 for "3"."""
        known, given = self.parameters["properties"], {}
        for key, value in arguments.items():
            if value not in (None, ""):
                text = value if isinstance(value, str) else json.dumps(value)
                is_free_text = known.get(key) == {"type": "string"}
                given[_encodable(key)] = _encodable(text if is_free_text else text.strip().lower())
        try:
            return dict(self._arguments.model_validate(given))
        except ValidationError as error:
            key = str(error.errors()[-1]["loc"][0])  # An unknown argument is the last.
        usage = f"Call {self.name}({', '.join(known)})."
        if key not in known:
            raise MidfoldError(f"There is no argument {key[:40]!r}. {usage}")
        if key not in given:
            raise MidfoldError(f"The argument {key!r} is missing. {usage}")
        expected = _EXPECTED.get(known[key]["type"]) or f"one of: {', '.join(known[key]['enum'])}"
        raise MidfoldError(f"{key!r} must be {expected}.")


@cache  # Each question makes its tools anew.
def _model(name: str, *parameters: inspect.Parameter) -> type[BaseModel]:
    fields: dict[str, Any] = {
        it.name: (
            _WholeNumber if it.annotation is int else it.annotation,
            ... if it.default is it.empty else it.default,
        )
        for it in parameters
    }
    return create_model(name, __config__={"extra": "forbid"}, **fields)


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
