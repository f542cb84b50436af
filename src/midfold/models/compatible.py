"""Chat Completions as simple servers speak it: without the fields that nobody reads."""

from dataclasses import replace

from openai.types.chat import ChatCompletion
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel
from pydantic_ai.settings import ModelSettings


class CompatibleModel(OpenAIChatModel):
    def prepare_request(
        self, model_settings: ModelSettings | None, model_request_parameters: ModelRequestParameters
    ) -> tuple[ModelSettings | None, ModelRequestParameters]:
        settings: ModelSettings = {**(model_settings or {})}
        settings.pop("logit_bias", None)  # Ours is by word, and this protocol wants token ids.
        return super().prepare_request(settings, model_request_parameters)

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


class OllamaModel(CompatibleModel):
    """Ollama ignores `tool_choice`, so it is offered only the tools that it may call."""

    def prepare_request(
        self, model_settings: ModelSettings | None, model_request_parameters: ModelRequestParameters
    ) -> tuple[ModelSettings | None, ModelRequestParameters]:
        settings, parameters = (model_settings or {}).copy(), model_request_parameters
        choice = settings.pop("tool_choice", None)
        if choice == "none" or isinstance(choice, list):
            names = choice if isinstance(choice, list) else []
            tools = [tool for tool in parameters.function_tools if tool.name in names]
            parameters = replace(parameters, function_tools=tools)
        return super().prepare_request(settings, parameters)


def _default(record: object, **values: object) -> None:
    for name, value in values.items():
        if record is not None and getattr(record, name, value) is None:
            setattr(record, name, value)
