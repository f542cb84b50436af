from midfold.text.terms import all_terms, keywords, terms


def test_keywords_are_what_a_request_is_about():
    assert keywords("Please remind me what we said about req-41a timing out") == [
        "req-41a",
        "timeout",
    ]


def test_all_terms_adds_only_the_stop_words():
    assert all_terms("The requests of plan A") == ["the", *terms("requests"), "of", "plan", "a"]
