"""Turns what a provider raised into one message that names the cause and the remedy."""

from typing import Any

from pydantic_ai.exceptions import (
    ModelAPIError,
    ModelConnectionError,
    ModelHTTPError,
    ModelQuotaExceededError,
    ModelTimeoutError,
    UnexpectedModelBehavior,
)

from midfold.errors import MidfoldError
from midfold.formats.overflow import parse_overflow
from midfold.models.opening import OpenModel
from midfold.models.watching import MAX_DELAY, TIMEOUT_VARIABLE, Stalled
from midfold.text.lines import one_line

DETAIL_CHARACTERS = 200


def explain_failure(error: BaseException, model: OpenModel) -> MidfoldError | None:
    """None means that the error is not a model's."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ModelHTTPError):
        return MidfoldError(_refusal(error, model))
    if isinstance(error, Stalled):
        return MidfoldError(
            f"{model.label} sent nothing for {error.seconds:g} s, so the request was given up. "
            f"If it is only slow, allow it more seconds with {TIMEOUT_VARIABLE}."
        )
    if isinstance(error, ModelTimeoutError):
        return MidfoldError(f"{model.label} did not answer in time. Try again later.")
    if isinstance(error, ModelConnectionError):
        return MidfoldError(
            f"Cannot reach {model.label}. Check the address, and that the server is running."
        )
    if isinstance(error, ModelAPIError | UnexpectedModelBehavior):
        return MidfoldError(f"{model.label} gave no usable reply: {_brief(error.message)}")
    return None


def _refusal(error: ModelHTTPError, model: OpenModel) -> str:
    status = error.status_code
    if status == 401:  # The body may quote the key.
        return f"{model.label} refused the API key (401). Set a valid one in {model.key_variable}."
    if (overflow := parse_overflow(error)) and overflow.unit != "tokens":
        remedy = "The request is over its limit of size. A smaller --window makes smaller ones."
    elif overflow:
        remedy = f"Its window is smaller than {model.window} tokens: give it with --window."
    elif isinstance(error, ModelQuotaExceededError) or status == 402:
        remedy = "The account is out of credit or quota."
    elif status == 403:
        remedy = f"Check the key in {model.key_variable}, and that it may use this model."
    elif status == 404:
        remedy = "Check the model's name and the server's address, which often ends in /v1."
    elif error.retry_after and error.retry_after > MAX_DELAY:
        remedy = f"It asks for a wait of {error.retry_after:,.0f} s. Try again then."
    elif status == 429 or status >= 500:
        remedy = "Retrying did not help. Try again later."
    elif status < 400:
        remedy = "Check the server's log."
    else:
        remedy = "Check that the model supports tool calls."
    return f"{model.label} answered {status}: {_brief(error.body)}\n{remedy}"


def _brief(body: Any) -> str:
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return one_line(str(body or "no reason given"), DETAIL_CHARACTERS)
