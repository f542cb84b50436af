import pytest
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from midfold.models.truncation import TruncationCheck


def read(tokens):
    return ModelResponse([], usage=RequestUsage(input_tokens=tokens))


def test_a_prompt_that_fills_a_window_was_cut_unless_the_server_has_read_more():
    check = TruncationCheck()
    with pytest.raises(ModelHTTPError, match="4096"):
        check(read(4094), 4300)
    check(read(5200), 5400)
    check(read(4094), 4300)
    with pytest.raises(ModelHTTPError):
        check(read(3000), 9000)
