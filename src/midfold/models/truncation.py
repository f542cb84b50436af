"""Tells from reported usage that a server cut a prompt to fit its window, and said nothing."""

from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelMessage, ModelResponse, ThinkingPart, ToolCallPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_core import to_json

from midfold.text.tokens import estimate

MIN_SERVER_WINDOW = 2_048
MIN_REPORTED = 128  # Less is a placeholder, not a count.
MAX_OVERESTIMATE = 1.5
KEPT_FREE = 8  # A server that cuts by tokens stops within so many of its window.


def prompt_tokens(messages: list[ModelMessage], parameters: ModelRequestParameters) -> int:
    texts = [part.content for part in parameters.instruction_parts or ()]
    for tool in parameters.function_tools:
        texts += [tool.description or "", to_json(tool.parameters_json_schema).decode()]
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, ToolCallPart):
            texts.append(part.args_as_json_str())
        elif not isinstance(part, ThinkingPart):
            texts.append(str(getattr(part, "content", "")))
    return sum(map(estimate, texts))


class TruncationCheck:
    """Such a server's window is a power of two. It fills that exactly, or drops whole messages."""

    def __init__(self) -> None:
        self._longest_read = 0

    def __call__(self, response: ModelResponse, sent: int) -> None:
        """Raises the overflow that the server should have, so that the request is fitted again."""
        read = response.usage.input_tokens
        self._longest_read = max(self._longest_read, read)
        window = max(MIN_SERVER_WINDOW, 1 << (read - 1).bit_length())
        is_full = window - read <= KEPT_FREE and self._longest_read <= window
        if read >= MIN_REPORTED and sent > window and (is_full or sent > read * MAX_OVERESTIMATE):
            raise ModelHTTPError(400, response.model_name or "", overflow_body(window, sent))


def overflow_body(window: int, tokens: int | None) -> dict[str, str]:
    """In OpenAI's words."""
    size = f", but the messages resulted in {tokens} tokens" if tokens else ""
    message = f"The maximum context length is {window} tokens{size}."
    return {"message": message, "code": "context_length_exceeded"}
