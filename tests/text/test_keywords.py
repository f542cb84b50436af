from hypothesis import given
from hypothesis import strategies as st

from midfold.text.terms import all_terms, keywords, terms


def test_keywords_are_what_a_request_is_about():
    assert keywords("Please remind me what we said about req-41a timing out") == [
        "req-41a",
        "timeout",
    ]


@given(st.text(st.sampled_from("aZ09-_. \\n/")))
def test_ascii_text_has_the_terms_that_it_has_beside_other_text(text):
    assert all_terms(f"{text} 猫") == [*all_terms(text), "猫"]


def test_all_terms_adds_only_the_stop_words():
    assert all_terms("The requests of plan A") == ["the", *terms("requests"), "of", "plan", "a"]
