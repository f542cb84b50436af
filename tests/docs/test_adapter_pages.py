import pytest

from tests.docs.examples import run_examples
from tests.support.provider import call

PAGES = {
    "docs/pydantic-ai.md": {"responses"},
    "docs/langchain.md": {"responses", "anthropic"},
    "docs/openai-agents.md": {"responses"},
    "docs/plain-sdks.md": {"chat", "responses", "anthropic"},
}


def read_then_recall(request):
    if request.last.role == "user":
        return call("read_log", service="checkout")
    if request.messages[-2].calls[0].name == "read_log":
        return call("recall", query="req-3141")
    return "Found it." if "req-3141 " in request.last.text else "Lost it."


@pytest.mark.parametrize(("page", "apis"), PAGES.items())
def test_the_examples_fit_a_large_result_recover_from_overflow_and_recall(
    page, apis, provider, capsys
):
    provider.script, provider.window = read_then_recall, 1_000
    run_examples(page)
    printed = capsys.readouterr().out
    assert "Found it." in printed
    assert "Lost it." not in printed
    assert {request.api for request in provider.overflows} == apis


@pytest.mark.parametrize("page", [page for page in PAGES if "plain-sdks" not in page])
def test_the_example_of_many_conversations_reminds_one_user_and_not_the_other(page, provider):
    provider.script = "Noted."
    run_examples(page)
    assert ["PX-7741902" in request.text for request in provider.requests[-2:]] == [True, False]
