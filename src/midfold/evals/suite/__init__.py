"""The built-in suite: seeded conversations about traces, and the probes that follow each."""

from collections.abc import Sequence

from midfold.errors import MidfoldError
from midfold.evals.suite.story import Story
from midfold.evals.suite.wordings import Wordings, load_wordings
from midfold.evals.transcript import Case, Transcript

DEFAULT_TURNS = (10, 100, 1000)
MAX_TURNS = 10_000


def build_suite(
    sweep: Sequence[int],
    seed: int,
    histories: int,
    wordings: str = "tuning",
    languages: Sequence[str] = (),
) -> list[Case]:
    """The histories of each length take the languages in turn."""
    if max(sweep) > MAX_TURNS:
        raise MidfoldError(f"The built-in suite goes up to {MAX_TURNS:,} turns.")
    loaded = load_wordings(wordings, languages)
    return [
        _case(length, seed + offset, loaded[offset % len(loaded)])
        for length in sweep
        for offset in range(histories)
    ]


def _case(length: int, seed: int, wordings: Wordings) -> Case:
    story = Story(f"{seed}/{length}", length, wordings)
    transcript = Transcript(f"seed {seed} ({wordings.language})", story.script.messages)
    return Case(transcript, tuple(story.probes()))
