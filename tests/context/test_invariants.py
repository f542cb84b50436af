"""The six invariants, for any history, format, budget and policy."""

import copy
import json
from itertools import pairwise

import toktok
from hypothesis import given, settings
from hypothesis import strategies as st

from midfold import BudgetTooSmall, Fold, Session
from midfold.context.core import invariants
from midfold.formats import get_format
from tests.context.histories import (
    assert_valid,
    awaits_reply,
    histories,
    read_all,
    replay,
    text_of,
    tool_step,
    turns,
    user,
)

budgets = st.integers(700, 2_500)


def greedy(middle):
    """Asks for far more than the room allows."""
    return Fold("m1 filler\n" * 2_000, keep=[step.position for step in middle.steps])


policies = st.sampled_from([None, None, "head-tail", greedy])
few = settings(max_examples=20)


def true_tokens(messages, format):
    pieces = [piece for raw in messages for piece in get_format(format).read(raw).pieces]
    valid = [piece.encode("utf-8", "replace").decode() for piece in pieces]
    return 4 * len(messages) + sum(toktok.batch_count(valid, "o200k_base"))


@few
@given(histories(), budgets, policies)
def test_fits(history, budget, policy):
    format, messages = history
    session = Session(budget, format=format, policy=policy)
    for view in replay(session, messages, tools=session.tools):
        assert invariants.fits(view) and view.budget == budget
        assert true_tokens(view.messages, format) <= view.tokens - view.parts["tools"]


@few
@given(histories(), st.integers(0, 200))
def test_fits_or_says_what_is_needed(history, budget):
    format, messages = history
    try:
        assert Session(budget, format=format).fit(messages).tokens <= budget
    except BudgetTooSmall as error:
        assert error.budget == budget < error.needed
        assert Session(error.needed, format=format).fit(messages).tokens <= error.needed


@few
@given(histories(), budgets, policies)
def test_valid(history, budget, policy):
    format, messages = history
    before = copy.deepcopy(messages)
    for view in replay(Session(budget, format=format, policy=policy), messages):
        assert_valid(view.messages, format)
    assert messages == before


@few
@given(histories(), budgets, policies)
def test_anchored(history, budget, policy):
    format, messages = history
    for view in replay(Session(budget, format=format, policy=policy), messages):
        given_so_far = messages[: len(view.decisions)]
        requests = [
            position
            for position, message in enumerate(given_so_far)
            if message.get("role") == "user" and isinstance(message["content"], str)
        ]
        assert {0, requests[0], requests[-1], len(given_so_far) - 1} <= set(view.sources)
        for position in (requests[0], requests[-1]):
            shown = view.messages[view.sources.index(position)]
            assert messages[position]["content"][:6] in text_of(shown)


@few
@given(histories(), budgets)
def test_lossless_after_a_restart(tmp_path_factory, history, budget):
    format, messages = history
    store = tmp_path_factory.mktemp("log") / "log.db"
    Session(budget, format=format, store=store, name="c").fit(messages)
    restarted = Session(20_000, format=format, store=store, name="c")
    assert invariants.lossless(messages, lambda ref: read_all(restarted, ref))
    for position, message in enumerate(messages):
        if isinstance(message.get("content"), str):
            assert read_all(restarted, f"m{position}") == message["content"]


@few
@given(histories(), budgets)
def test_stable(history, budget):
    """A view that does not extend the last one is a fold, and only lack of room causes one."""
    format, messages = history
    for earlier, later in pairwise(replay(Session(budget, format=format), messages)):
        if not invariants.stable(earlier, later):
            added = later.history_tokens - earlier.history_tokens
            stand_ins = 25 * len(later.decisions[len(earlier.decisions) :])
            assert earlier.tokens + added + stand_ins > 0.85 * budget


@few
@given(histories(), budgets, st.sampled_from([None, "head-tail"]))
def test_faithful_valid_and_anchored(history, budget, policy):
    format, messages = history
    session = Session(budget, format=format, policy=policy)
    for end in (n for n in range(1, len(messages) + 1) if awaits_reply(messages, n)):
        view, log = session.fit(messages[:end]), session._log
        assert invariants.faithful(log, session._journal.layout, view)
        assert invariants.valid(log, view) and invariants.anchored(log, view)


def test_a_call_keeps_its_keys_however_little_room_there_is():
    arguments = {key: f"{key} line\n" * 300 for key in ("path", "old", "new")}
    session = Session(220)
    view = session.fit([user("Edit."), *tool_step(["done"], name="edit", arguments=arguments)])
    assert invariants.faithful(session._log, session._journal.layout, view)
    shown = view.messages[1]["tool_calls"][0]["function"]
    assert list(json.loads(shown["arguments"])) == list(arguments)
    shown["arguments"] = "{}"
    assert not invariants.faithful(session._log, session._journal.layout, view)


def test_folds_are_rare():
    views = replay(Session(4_000), turns(150))
    folds = sum(b.messages[: len(a.messages)] != a.messages for a, b in pairwise(views))
    assert 0 < folds < len(views) / 10


@few
@given(histories(), budgets)
def test_a_new_session_at_every_step_sends_the_same(history, budget):
    format, messages = history
    views = replay(Session(budget, format=format), messages)
    origin = Session(budget, format=format)
    for view in views:
        assert origin.fork().fit(messages[: len(view.decisions)]).messages == view.messages
