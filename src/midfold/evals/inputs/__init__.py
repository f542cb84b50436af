"""From the user's files and saved conversations to cases."""

import itertools
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from midfold import home
from midfold.errors import MidfoldError
from midfold.evals.inputs.derived import derive_probes, guess_tools
from midfold.evals.inputs.recordings import mended, read_recordings
from midfold.evals.inputs.written import WrittenProbe, read_probes
from midfold.evals.probes import Case, Conversation
from midfold.evals.transcript import Transcript
from midfold.store import open_database

MAX_POINTS = 8  # With more values of N than this, probes are grouped.


def load_cases(
    paths: Sequence[Path], sessions: Sequence[str], sweep: Sequence[int] | None, for_model: bool
) -> list[Case]:
    """The written probes if there are any, else derived ones."""
    yaml_paths = [path for path in paths if {".yaml", ".yml"} & set(map(str.lower, path.suffixes))]
    written = [probe for path in yaml_paths for probe in read_probes(path)]
    conversations = [c for path in paths if path not in yaml_paths for c in read_recordings(path)]
    conversations += _saved(sessions)
    if not conversations:
        raise MidfoldError("Probes need a conversation: give a recording too, or a saved session.")
    if for_model:
        conversations = [replace(c, tools=c.tools or guess_tools(c)) for c in conversations]
    transcripts = [Transcript(conversation) for conversation in conversations]
    if written:
        cases = _with_written(transcripts, written, sweep)
    else:
        cases = [Case(t.conversation, tuple(derive_probes(t))) for t in transcripts]
    if not any(case.probes for case in cases):
        raise MidfoldError(
            "No tool call in these conversations uses a value from earlier, so no probe can be "
            "derived. Write probes in a YAML file and give that too."
        )
    return _grouped(cases, sweep)


def _saved(names: Sequence[str]) -> list[Conversation]:
    if not names:
        return []
    from midfold.agent.conversations import Conversations
    from midfold.agent.transcript import openai_messages

    with closing(open_database(home.store_location())) as database:
        saved = Conversations(database)
        return [mended(Conversation(name, openai_messages(saved, name))) for name in names]


def _with_written(
    transcripts: list[Transcript], written: list[WrittenProbe], sweep: Sequence[int] | None
) -> list[Case]:
    cases = [Case(transcript.conversation, ()) for transcript in transcripts]
    for probe in written:
        placed = [tuple(probe.place(transcript, sweep)) for transcript in transcripts]
        if not any(placed):
            probe.position.fail(_why_unplaced(probe, transcripts))
        cases = [replace(c, probes=c.probes + new) for c, new in zip(cases, placed, strict=True)]
    return cases


def _why_unplaced(probe: WrittenProbe, transcripts: list[Transcript]) -> str:
    named = [t for t in transcripts if probe.conversation in (None, t.conversation.name)]
    if not named:
        example = transcripts[0].conversation.name
        return f"no conversation is named {probe.conversation!r}; the first is {example!r}"
    for value in probe.evidence:
        if all(transcript.first_mention(value) is None for transcript in named):
            return (
                f"{value!r} is nowhere in the conversation. If the answer is worked out rather "
                "than quoted, list what it rests on under `evidence`"
            )
    longest = max(len(transcript.turn_starts) for transcript in named)
    return f"no conversation has all its evidence at the turn asked for (the longest has {longest})"


def _grouped(cases: list[Case], sweep: Sequence[int] | None) -> list[Case]:
    """Report each probe under the first N at or above its own turn."""
    lengths = sorted({probe.turns for case in cases for probe in case.probes})
    if sweep is None:
        # The last group is as wide as the others, or it would hold too few probes to mean much.
        ladder = itertools.takewhile(lambda turns: 1.5 * turns <= lengths[-1], _ladder())
        sweep = lengths if len(lengths) <= MAX_POINTS else [*ladder, lengths[-1]]
    if lengths[0] > sweep[-1]:
        raise MidfoldError(f"The first probe comes after {lengths[0]} turns. Ask for more turns.")
    return [
        replace(
            case,
            probes=tuple(
                replace(probe, turns=sweep[bisect_left(sweep, probe.turns)])
                for probe in case.probes
                if probe.turns <= sweep[-1]
            ),
        )
        for case in cases
    ]


def _ladder() -> Iterator[int]:
    return (step * 10**power for power in itertools.count() for step in (5, 10, 20))
