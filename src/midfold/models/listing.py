"""What a server's `/models` says of a model, in the words of vLLM, llama.cpp and others."""

from typing import Any

import httpx2
from pydantic import AliasChoices, AliasPath, BaseModel, Field, OnErrorOmit, model_validator

TIMEOUT_SECONDS = 3
_WINDOW = AliasChoices(
    "max_model_len", "n_ctx", AliasPath("meta", "n_ctx"), "context_length", "context_window"
)


class ListedModel(BaseModel):
    id: str
    window: int | None = Field(None, validation_alias=_WINDOW, gt=0)
    parameters: int | None = Field(None, validation_alias=AliasPath("meta", "n_params"))
    server: str = Field("", validation_alias="owned_by")  # as in "llamacpp" or "vllm"

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, record: Any) -> Any:
        """A null or a zero under one name must not hide the window under another."""
        return {key: it for key, it in record.items() if it} if isinstance(record, dict) else record


class _Listing(BaseModel):
    data: list[OnErrorOmit[ListedModel]]


def look_up(name: str, **connection: Any) -> ListedModel:
    """Many servers list nothing, and then nothing is known. `connection` is for the HTTP client."""
    try:
        with httpx2.Client(**connection) as client:
            reply = client.get("/models", timeout=TIMEOUT_SECONDS)
        listed = _Listing.model_validate_json(reply.content).data
    except (httpx2.HTTPError, ValueError):
        listed = []
    found = (model for model in listed if model.id == name or len(listed) == 1)
    return next(found, ListedModel.model_construct(id=name))
