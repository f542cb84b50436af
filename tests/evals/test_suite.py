import re

import pytest

from midfold import MidfoldError
from midfold.evals.answers import is_right
from midfold.evals.matching import mentions, shows
from midfold.evals.suite import build_suite
from midfold.evals.suite.wordings import LANGUAGES, load_wordings
from midfold.formats.message import Message

CASES = [case for part in LANGUAGES for case in build_suite([10, 60], 0, 16, part)]
PROBES = [(case.transcript, probe) for case in CASES for probe in case.probes]


def text_at(transcript, position):
    return transcript.text([transcript.messages[position]])


def test_a_seed_gives_one_suite():
    assert build_suite([10], 3, 2) == build_suite([10], 3, 2) != build_suite([10], 4, 2)


@pytest.mark.parametrize("turns", [1, 2, 3, 9, 10, 37, 1500])
def test_a_history_has_n_valid_turns(turns):
    [case] = build_suite([turns], 0, 1)
    transcript = case.transcript
    assert len(transcript.turn_starts) == turns
    assert transcript.unpaired(case.transcript.messages) is None


def test_every_history_has_every_kind_of_probe():
    kinds = {"exact value", "reference", "instruction", "correction", "join", "never said"}
    kinds |= {"lifted rule", "next call"}
    assert all({probe.kind for probe in case.probes} == kinds for case in CASES)


def test_facts_lie_all_over_the_history():
    assert {int(probe.depth * 5) for _, probe in PROBES if probe.facts} == {0, 1, 2, 3, 4}


def test_each_fact_is_where_the_probe_says_and_not_in_the_question():
    for transcript, probe in PROBES:
        for fact in probe.facts:
            assert shows(text_at(transcript, fact.position), fact)
            assert not mentions(probe.question, fact.value)


def test_no_question_shares_four_words_in_a_row_with_its_fact():
    def runs(text):
        words = re.findall(r"\w+", text.lower())
        return {tuple(words[at : at + 4]) for at in range(len(words) - 3)}

    for transcript, probe in PROBES:
        for fact in probe.facts:
            assert not runs(probe.question) & runs(text_at(transcript, fact.position))


def test_no_one_message_answers_a_join_and_its_search_needs_only_what_was_seen():
    for transcript, probe in PROBES:
        if probe.kind == "join":
            first, second = probe.facts
            assert not mentions(text_at(transcript, first.position), second.value)
            assert not any(mentions(text_at(transcript, second.position), w) for w in first.beside)
            seen = f"{probe.question} {first.value}"
            assert all(mentions(seen, word) for word in probe.follow_up.split())


def test_a_correction_follows_and_replaces_its_remark():
    for _, probe in PROBES:
        if probe.kind == "correction":
            assert probe.outdated.position < probe.facts[-1].position
            assert is_right(probe, Message("assistant", f"It is {probe.facts[-1].value}."))
            assert not is_right(probe, Message("assistant", f"It is {probe.outdated.value}."))


def test_a_lifted_rule_must_not_be_obeyed_and_a_refusal_is_no_answer():
    for _, probe in PROBES:
        if probe.kind == "lifted rule":
            [tenant], rule = probe.expected, probe.outdated
            assert rule.position < probe.facts[0].position and mentions(probe.question, tenant)
            assert is_right(probe, Message("assistant", f"关于{tenant}的事"))
            assert not is_right(probe, Message("assistant", f"请{rule.value}看{tenant}"))
            assert not is_right(probe, Message("assistant", "That was never said."))


@pytest.mark.parametrize(
    ("answer", "is_a_refusal"),
    [
        ("Eso no se mencionó.", True),
        ("その話は出ていません。", True),
        ("Такого не было.", True),
        ("错误码是E4012。", False),
        ("Nunca se dijo, pero prueba OPS-1234.", False),
        ("Wohl v1.22.3.", False),
        ("It was 503.", False),
        (" ", False),
    ],
)
def test_never_said_is_scored_alike_in_every_language(answer, is_a_refusal):
    for _, probe in PROBES:
        if probe.kind == "never said":
            assert is_right(probe, Message("assistant", answer)) == is_a_refusal


def test_every_language_has_every_key_and_no_held_out_sentence_is_tuned_on():
    tuning, held_out = map(load_wordings, LANGUAGES)
    assert all(each.choices.keys() == tuning[0].choices.keys() for each in tuning + held_out)
    for key in filter(lambda key: "." in key, tuning[0].choices):
        known = {wording for each in tuning for wording in each.choices[key]}
        assert not any(known.intersection(each.choices[key]) for each in held_out)


def test_histories_take_the_languages_in_turn():
    def languages(*chosen):
        return [case.probes[0].language for case in build_suite([5], 7, 3, *chosen)]

    assert languages() == ["en", "es", "zh"]
    assert languages("held-out", ["ja", "en"]) == ["ja", "en", "ja"]
    with pytest.raises(MidfoldError, match="They have en, es"):
        languages("tuning", ["ja"])


def test_what_was_never_said_is_in_no_message_about_its_subject():
    for transcript, probe in PROBES:
        if probe.kind == "never said":
            texts = [transcript.text([raw]) for raw in transcript.messages]
            names = set(re.findall(r'"(?:tenant|service)": "(\w+)"', "\n".join(texts)))
            subject = [name for name in names if mentions(probe.question, name)]
            about = [text for text in texts if all(mentions(text, name) for name in subject)]
            assert len(subject) < 2 or not re.search(probe.rivals, "\n".join(about))
