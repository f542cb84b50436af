import asyncio

from pydantic_ai import messages as m
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.function import FunctionModel

from midfold.models.masking import MaskingModel
from tests.masking.forms import S


def test_no_part_of_a_request_keeps_a_credential():
    text, sent = f"password={S}", []
    asked = [m.SystemPromptPart(text), m.UserPromptPart([text, m.TextContent(text)])]
    said = [m.TextPart(text), m.ThinkingPart(text), m.ToolCallPart("f", {"token": S}, "1")]
    returned = [m.ToolReturnPart("f", [{"api_key": S}], "1"), m.ToolReturnPart("g", text, "2")]
    history = [
        m.ModelRequest(asked),
        m.ModelResponse(said),
        m.ModelRequest(returned, instructions=text),
    ]

    def answer(messages, info):
        sent.append((messages, info.instructions))
        return m.ModelResponse([m.TextPart("ok")])

    model = MaskingModel(FunctionModel(answer))
    parameters = ModelRequestParameters(instruction_parts=[m.InstructionPart(text)])
    asyncio.run(model.request(history, None, parameters))
    assert S not in repr(sent)
    assert repr(sent).count("[masked]") == 10
    assert repr(history).count(S) == 9
