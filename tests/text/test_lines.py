from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midfold.text.lines import (
    clip,
    clip_middle,
    cost,
    cut,
    fit_lines,
    most_that_fit,
    one_line,
    squeeze,
    take,
)

LINES = st.lists(st.text(st.sampled_from('ab 7f{"é語'), max_size=300), max_size=12)


@pytest.mark.parametrize(
    ("shorten", "limit", "expected"),
    [
        (clip, 6, "abcdef"),
        (clip, 5, "abcd…"),
        (clip, 1, "…"),
        (clip_middle, 6, "abcdef"),
        (clip_middle, 5, "ab…ef"),
        (clip_middle, 2, "a…"),
    ],
)
def test_a_cut_is_marked_and_within_the_limit(shorten, limit, expected):
    assert shorten("abcdef", limit) == expected


def test_one_line_has_no_break_and_can_be_encoded():
    assert one_line(" a\n\tb\u2028c\ud83d ", 40) == "a b c\\ud83d"
    assert one_line("a" + " " * 1_000 + "b", 3) == "a b"
    assert one_line("a b c d e f", 3) == "a …"


def test_take_stops_reading_at_the_first_line_that_does_not_fit():
    assert take(map(str, count()), 6, len) == ["0", "1", "2"]


@pytest.mark.parametrize(("room", "expected"), [(5, 0), (10, 1), (79, 7), (80, 8), (999, 8)])
def test_most_that_fit(room, expected):
    assert most_that_fit(lambda n: 10 * n, 8, room) == expected


def test_cut_keeps_the_start():
    assert [cut("abcdef", room, len) for room in (7, 6, 2, 1)] == ["abcdef", "abcd…", "…", ""]


def test_squeeze_cuts_the_longest_lines_only():
    assert squeeze(["x" * 50, "ab", "y" * 50], 15, len) == ["xxxx…", "ab", "yyyy…"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(LINES, LINES, st.integers(60, 600))
def test_a_page_fits_and_accounts_for_every_row(head, rows, max_tokens):
    lines = fit_lines(head, rows, len(rows), max_tokens, "left {}".format).split("\n")
    assert cost(lines) <= max_tokens
    if rows:
        left = int(lines.pop()[5:]) if lines[-1].startswith("left") else 0
        shown = lines[len(head) :]
        assert len(shown) + left == len(rows)
        assert shown[1:] == rows[1 : len(shown)]
