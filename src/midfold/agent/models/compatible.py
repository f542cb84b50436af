"""Chat Completions as simple servers speak it: without the fields that nobody reads."""

from openai.types.chat import ChatCompletion
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel


class CompatibleModel(OpenAIChatModel):
    def validate_completion(self, response: ChatCompletion) -> LenientChatCompletion:
        if problem := getattr(response, "error", None):  # Some gateways send it with a 200.
            raise ModelHTTPError(200, self.model_name, problem)
        response.object = "chat.completion"
        _default(response, id="", model=self.model_name)
        for choice in response.choices or ():
            _default(choice, index=0)
            _default(choice.message, role="assistant")
            for call in getattr(choice.message, "tool_calls", None) or ():
                _default(call, id="", type="function")
        _default(response.usage, prompt_tokens=0, completion_tokens=0, total_tokens=0)
        return super().validate_completion(response)


def _default(record: object, **values: object) -> None:
    for name, value in values.items():
        if record is not None and getattr(record, name, value) is None:
            setattr(record, name, value)
