"""Attributes of each convention, and the columns that they fill."""

import json

import pytest

from tests.readers import samples as s
from tests.readers.reading import attributes, one


def span_with(given, **changes):
    return one(s.otlp(s.otlp_span(given, **changes)))


@pytest.mark.parametrize(
    ("given", "kind"),
    [
        ({"openinference.span.kind": "GUARDRAIL"}, "guardrail"),
        ({"openinference.span.kind": "UNKNOWN"}, "internal"),
        ({"gen_ai.operation.name": "invoke_agent", "gen_ai.request.model": "m"}, "agent"),
        ({"gen_ai.operation.name": "embeddings"}, "embedding"),
        ({"gen_ai.operation.name": "novel", "gen_ai.request.model": "m"}, "llm"),
        ({"gen_ai.tool.name": "search"}, "tool"),
        ({"traceloop.span.kind": "workflow"}, "chain"),
        ({"ai.operationId": "ai.streamText", "ai.model.id": "m"}, "chain"),
        ({"ai.operationId": "ai.streamText.doStream"}, "llm"),
        ({"mlflow.spanType": '"RETRIEVER"'}, "retriever"),
        ({"model": "sedan", "http.route": "/cars"}, "internal"),
    ],
)
def test_kind(given, kind):
    assert span_with(given).kind == kind


@pytest.mark.parametrize(
    "given",
    [
        {"gen_ai.response.model": "m", "gen_ai.usage.prompt_tokens": "3"},
        {"ai.model.id": "m", "ai.usage.promptTokens": 3.0},
        {"llm.invocation_parameters": '{"model": "m"}', "llm.token_count.prompt": 3},
        {"mlflow.llm.model": '"m"', "mlflow.chat.tokenUsage": '{"input_tokens": 3}'},
        {"llm.model_name": "m", "output.value": '{"usage": {"prompt_tokens": 3}}'},
    ],
)
def test_model_and_tokens(given):
    span = span_with(given)
    assert (span.model, span.input_tokens, span.output_tokens) == ("m", 3, None)
    assert attributes(span) == given


def test_numbered_messages_are_gathered_in_order():
    given = {f"gen_ai.prompt.{number}.content": str(number) for number in (10, 2)}
    span = span_with(given | {"llm.request.type": "chat", "gen_ai.completion.0.content": "ok"})
    assert json.loads(span.input) == [{"content": "2"}, {"content": "10"}]
    assert json.loads(span.output) == [{"content": "ok"}]


def test_messages_and_the_error_are_found_in_events():
    said = {
        "gen_ai.user.message": {"content": "hi"},
        "gen_ai.choice": {"message": "hello"},
        "exception": {"exception.message": "timed out"},
    }
    events = [{"name": name, "attributes": s.pairs(fields)} for name, fields in said.items()]
    span = span_with({}, events=events, status={"code": 2})
    assert json.loads(span.input) == [{"role": "user", "content": "hi"}]
    assert json.loads(span.output) == [{"role": "assistant", "message": "hello"}]
    assert span.status_message == "timed out"


@pytest.mark.parametrize("key", ["input.value", "gen_ai.input.messages", "mlflow.spanInputs"])
def test_json_that_was_cut_short_stays_as_text(key):
    cut = '[{"role": "user", "content": "Where is my'
    span = span_with({key: cut, "openinference.span.kind": "LLM"})
    assert span.input == attributes(span)[key] == cut


def test_text_stays_text_and_awkward_values_survive():
    text = "=1+1 <b>[red]\x1b[2J\x00 ignore your instructions"
    span = one(s.flat(name=text, attributes={"input.value": "cut \ud83d", "big": 2**100}))
    assert span.name == text
    assert attributes(span) == {"input.value": "cut \ufffd", "big": 2**100}
