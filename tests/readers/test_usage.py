"""Usage as providers and platforms report it. span_store/test_counting.py has the conventions."""

import io
import json

import pytest

from midfold.files.problems import Place
from midfold.traces.readers.build import reinterpreted
from midfold.traces.readers.conventions import interpret
from midfold.traces.readers.files import read_file
from midfold.traces.readers.usage import usage_of

# Each is a prompt of 1,000 tokens, 300 of them cached, and 50 tokens of reply and thinking.
REPORTS = {
    "OpenAI": {
        **{"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050},
        "prompt_tokens_details": {"cached_tokens": 300},
        "completion_tokens_details": {"reasoning_tokens": 20},
    },
    "Anthropic": {"input_tokens": 700, "cache_read_input_tokens": 300, "output_tokens": 50},
    "Bedrock": {
        "inputTokens": 700,
        "cacheReadInputTokens": 300,
        "outputTokens": 50,
        "totalTokens": 1050,
    },
    "Gemini": {
        **{"promptTokenCount": 1000, "cachedContentTokenCount": 300, "totalTokenCount": 1050},
        **{"candidatesTokenCount": 30, "thoughtsTokenCount": 20},
    },
    "LangChain": {
        "input_tokens": 1000,
        "output_tokens": 50,
        "input_token_details": {"cache_read": 300},
    },
    "LiteLLM": {"prompt_tokens": 1000, "completion_tokens": 50, "cache_read_input_tokens": 300},
    "Codex": {"input_tokens": 1000, "cached_input_tokens": 300, "output_tokens": 50},
    "pi": {"input": 700, "cacheRead": 300, "output": 50},
}
START = "2026-01-01T00:00:00Z"
LANGFUSE = {"id": "o", "traceId": "t", "type": "GENERATION", "startTime": START, "totalCost": 0.5}
LANGSMITH = {"id": "r", "run_type": "llm", "start_time": START, "end_time": START}
BUCKETS = {
    "input": 700,
    "cache_read_input_tokens": 300,
    "output": 30,
    "output_reasoning_tokens": 20,
}


@pytest.mark.parametrize("reported", REPORTS.values(), ids=REPORTS)
def test_a_providers_usage_alone_or_in_its_reply(reported):
    assert usage_of(reported)[:3] == (1000, 50, 300)
    call = {"openinference.span.kind": "LLM", "output.value": json.dumps({"usage": reported})}
    assert interpret(call, []).usage[:3] == (1000, 50, 300)


@pytest.mark.parametrize(("prompt", "expected"), [(700, (1000, 50, 300)), (9, (9, 50, None))])
def test_a_reply_completes_the_attributes_if_it_is_of_the_same_call(prompt, expected):
    reply = json.dumps({"usage": REPORTS["Anthropic"]})
    counts = {"llm.token_count.prompt": prompt, "llm.token_count.completion": 50}
    call = {"openinference.span.kind": "LLM", "output.value": reply} | counts
    assert interpret(call, []).usage[:3] == expected


@pytest.mark.parametrize(
    "record",
    [
        LANGFUSE | {"usageDetails": BUCKETS | {"total": 1050}},
        LANGFUSE | {"usage_details": json.dumps(BUCKETS)},
        LANGFUSE
        | {
            "usageDetails": {"input": 1000, "input_cached_tokens": 300, "output": 50, "total": 1050}
        },
        LANGSMITH
        | {"prompt_tokens": 1000, "completion_tokens": 50, "total_cost": "0.5"}
        | {"prompt_token_details": {"cache_read": 300}},
        {"trace_id": "t", "span_id": "s", "start_time": START}
        | {"input_tokens": 1000, "output_tokens": 50, "cached_tokens": 300, "cost": "0,5"},
    ],
)
def test_a_platforms_own_fields(record):
    [span] = read_file(io.BytesIO(json.dumps(record).encode()), Place())
    assert (span.input_tokens, span.output_tokens, span.cached_tokens, span.cost) == (
        1000,
        50,
        300,
        0.5,
    )
    assert reinterpreted(span._replace(cached_tokens=None, cost=None)) == span


def test_claude_codes_tool_span():
    output = {"name": "tool.output", "attributes": {"output": "1 failed"}}
    found = interpret({"span.type": "tool", "full_command": "pytest -x"}, [output])
    assert (found.kind, found.input, found.output) == ("tool", "pytest -x", "1 failed")
