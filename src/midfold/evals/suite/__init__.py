"""The built-in suite: seeded conversations about traces, and probes of six kinds."""

from collections.abc import Sequence

from midfold.errors import MidfoldError
from midfold.evals.probes import Case, Conversation
from midfold.evals.suite.questions import Examiner
from midfold.evals.suite.story import tell

DEFAULT_TURNS = (10, 100, 1000)
MAX_TURNS = 10_000


def build_suite(sweep: Sequence[int], seed: int, histories: int) -> list[Case]:
    if max(sweep) > MAX_TURNS:
        raise MidfoldError(f"The built-in suite goes up to {MAX_TURNS:,} turns.")
    return [_case(length, seed + offset) for length in sweep for offset in range(histories)]


def _case(length: int, seed: int) -> Case:
    story = tell(f"{seed}/{length}", length)
    conversation = Conversation(f"seed {seed}", story.script.messages)
    return Case(conversation, tuple(Examiner(story, length).probes()))
