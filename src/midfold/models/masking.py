"""The last stop before a request leaves the machine."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import is_dataclass, replace
from functools import lru_cache
from typing import Any

from pydantic_ai.messages import ModelMessage, ModelResponse, ThinkingPart
from pydantic_ai.models import StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_core import from_json, to_json

from midfold.masking import mask

_FIELDS = ("parts", "instructions", "instruction_parts", "content", "args")
_mask = lru_cache(maxsize=2048)(mask)  # Each request repeats most of the one before it.


class MaskingModel(WrapperModel):
    """Masks what did not come through the masked store: memory, and turns with a local model."""

    async def request(
        self, messages: list[ModelMessage], model_settings: Any, model_request_parameters: Any
    ) -> ModelResponse:
        parameters = _masked(model_request_parameters)
        return await super().request(_masked(messages), model_settings, parameters)

    @asynccontextmanager
    async def request_stream(self, *arguments: Any, **more: Any) -> AsyncIterator[StreamedResponse]:
        messages, settings, parameters, *rest = arguments
        sent = (_masked(messages), settings, _masked(parameters), *rest)
        async with super().request_stream(*sent, **more) as response:
            yield response


def _masked(value: Any) -> Any:
    """Messages, their parts, and what those hold."""
    match value:
        case str():
            return _mask(value)
        case list() | tuple():
            return type(value)(map(_masked, value))
        case dict():  # As a whole, since a key can say that its value is a credential.
            text = to_json(value, fallback=str).decode()
            return value if _mask(text) == text else from_json(_mask(text))
        case ThinkingPart(signature=str()):  # The provider wrote it, and refuses it if changed.
            return value
    texts = {name: _masked(getattr(value, name)) for name in _FIELDS if hasattr(value, name)}
    return replace(value, **texts) if texts and is_dataclass(value) else value  # type: ignore[type-var]
