"""Errors as servers word them in public bug reports, and their look-alikes."""

import pytest

from midfold.formats.overflow import Overflow, parse_overflow

WINDOW = "This model's maximum context length is"
FIGURES = {
    f"{WINDOW} 8192 tokens. However, your messages resulted in 9001": (8192, 9001),
    f"{WINDOW} 65536 tokens. However, you requested 16384 output tokens and your prompt contains "
    "at least 49153 input tokens, for a total of at least 65537 tokens.": (49_152, 49_153),
    f"{WINDOW} 4096 tokens. However, you requested 5000 tokens (4000 in the messages, 1000 in the "
    "completion).": (3_096, 4_000),
    f"'max_tokens' or 'max_completion_tokens' is too large: 900. {WINDOW} 4096 tokens and your "
    "request has 3500 input tokens (900 > 4096 - 3500).": (3_196, 3_500),
    "Input tokens exceed the configured limit of 272,000 tokens": (272_000, None),
    "prompt is too long: 210000 tokens > 200000 maximum": (200_000, 210_000),
    "input length and `max_tokens` exceed context limit: 190 + 20 > 200": (180, 190),
    "{'type': 'exceed_context_size_error', 'n_prompt_tokens': 5000, 'n_ctx': 4096}": (4096, 5000),
    "The input token count (12) exceeds the maximum number of tokens allowed (10)": (10, 12),
    "prompt token count of 130000 exceeds the limit of 128000": (128_000, 130_000),
    "Your request exceeded model token limit: 262144 (requested: 270000)": (262_144, 270_000),
    "This model's maximum prompt length is 900 but the request contains 990 tokens": (900, 990),
    "Range of input length should be [1, 30720]": (30_720, None),
    "Request too large for gpt-4o on tokens per min (TPM): Limit 300, Requested 450": (300, 450),
    "Error code: 400 - {'code': 'context_length_exceeded', 'status': 400}": (None, None),
}
UNITS = {
    "tokens": [
        "context length exceeded",
        "ContextWindowExceededError",
        "ContextOverflowError",
        "Your input exceeds the context window of this model",
        "ValidationException: Input is too long for requested model",
        "too many total text bytes",
        "Please reduce the length of the messages or completion.",
        "The number of tokens to keep from the initial prompt is greater than the context length",
        "the prompt is longer than the context length",
        "invalid params, context window exceeds limit",
        "tokens in request more than max tokens allowed",
        "`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000 `inputs` tokens",
        "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
        "too many tokens: total number of tokens in the prompt cannot exceed 4081",
        "Prompt exceeds max length",
        "Invalid 'messages[1].content': string too long. Expected maximum length 10485760",
    ],
    "images": [
        "Too much media: 0 document pages + 110 images > 100",
        "request contains 52 images, exceeding the maximum of 50 allowed per request",
        "A maximum of 100 PDF pages may be provided.",
        "At most 4 image(s) may be provided in one request.",
        "image dimensions exceed max allowed size for many-image requests: 2000 pixels",
    ],
    "bytes": [
        "request_too_large: Request exceeds the maximum size",
        "413 Request Entity Too Large",
        "Request payload size exceeds the limit: 20971520 bytes.",
        "Error code: 413",
    ],
    "file bytes": ["image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes"],
    None: [
        "Invalid API key",
        "UsageLimitExceeded: Exceeded the input_tokens_limit of 1000",
        "Rate limit reached: 30000 tokens per min",
        "This request would exceed the rate limit of 20,000 input tokens per minute. Reduce the "
        "prompt length",
        "ThrottlingException: Too many tokens, please wait before trying again.",
        "You exceeded your current quota",
        "429 Too Many Requests",
        "context deadline exceeded",
        "Max retries exceeded with url: /v1/messages",
        "max_tokens: 100000 > 64000, which is the maximum allowed number of output tokens",
        "max_tokens is too large: 50000. This model supports at most 16384 completion tokens",
        "Invalid 'input[3].call_id': string too long. Expected a string with maximum length 64",
        "Invalid 'tools': array too long. Expected an array with maximum length 128",
        "`max_tokens` must be greater than `thinking.budget_tokens`",
        "A maximum of 4 blocks with cache_control may be provided.",
    ],
}


@pytest.mark.parametrize("error", FIGURES)
def test_the_figures_are_those_of_the_input(error):
    wrapper = RuntimeError("The request failed")
    wrapper.__cause__ = ValueError(error)
    assert parse_overflow(wrapper) == Overflow(*FIGURES[error])


@pytest.mark.parametrize(("unit", "error"), [(u, e) for u, errors in UNITS.items() for e in errors])
def test_what_there_is_too_much_of(unit, error):
    overflow = parse_overflow(error)
    assert (overflow and overflow.unit) == unit


def test_an_http_status_is_not_taken_for_the_limit():
    overflow = parse_overflow("ModelContextWindowExceededError status_code: 400, model_name: gpt")
    assert (overflow.limit, overflow.size) == (None, None)
