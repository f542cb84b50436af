import pytest

from tests.docs.examples import run_examples


@pytest.mark.parametrize("page", ["docs/engine.md", "docs/policies.md"])
def test_the_examples_fold_and_meet_their_own_assertions(page):
    view = run_examples(page)["view"]
    assert None in view.sources
