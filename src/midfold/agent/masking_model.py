"""The last stop before a request leaves the machine."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any

from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel

from midfold.agent.masking import mask

_mask = lru_cache(maxsize=2048)(mask)  # Each request repeats most of the one before it.


class MaskingModel(WrapperModel):
    """Masks what did not come through the masked store: memory, and turns with a local model."""

    async def request(self, messages: list[ModelMessage], *rest: Any, **more: Any) -> ModelResponse:
        return await super().request(_masked(messages), *rest, **more)

    @asynccontextmanager
    async def request_stream(
        self, messages: list[ModelMessage], *rest: Any, **more: Any
    ) -> AsyncIterator[StreamedResponse]:
        async with super().request_stream(_masked(messages), *rest, **more) as response:
            yield response


def _masked(messages: list[Any]) -> list[ModelMessage]:
    return [replace(each, parts=[_masked_part(part) for part in each.parts]) for each in messages]


def _masked_part(part: Any) -> Any:
    field = "args" if part.part_kind == "tool-call" else "content"
    text = getattr(part, field, None)
    if part.part_kind == "thinking" or not isinstance(text, str):  # Thinking is signed.
        return part
    return replace(part, **{field: _mask(text)})
