"""From the user's files and lists of messages to cases."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from midfold.errors import MidfoldError
from midfold.evals.answers import HOW_TO_REFUSE
from midfold.evals.inputs.derived import derive_probes, guess_tools
from midfold.evals.inputs.files import Position
from midfold.evals.inputs.recordings import read_recordings, transcript_of
from midfold.evals.inputs.written import WrittenProbe, read_probes
from midfold.evals.probes import Json, Probe
from midfold.evals.transcript import Case, Transcript
from midfold.recordings import logs_of

MAX_POINTS = 8  # With more values of N than this, probes are grouped.
WRITE_PROBES = "Write probes in a YAML file and give that too."
_LADDER = [step * 10**power for power in range(6) for step in (5, 10, 20)]


def load_cases(
    paths: Sequence[Path],
    given: Mapping[str, list[Json]],
    sweep: Sequence[int] | None,
    for_model: bool,
) -> list[Case]:
    """The written probes if there are any. Else derived ones, and every view is measured."""
    yaml_paths = [path for path in paths if {".yaml", ".yml"} & set(map(str.lower, path.suffixes))]
    written = [probe for path in yaml_paths for probe in read_probes(path)]
    files = dict.fromkeys(file for path in paths if path not in yaml_paths for file in _files(path))
    transcripts = [transcript for file in files for transcript in read_recordings(file)]
    transcripts += [
        transcript_of(name, {"messages": given[name]}, Position(name)) for name in given
    ]
    if not transcripts:
        raise MidfoldError("Probes need a conversation: give a recording too, or a saved session.")
    if for_model:
        transcripts = [replace(t, tools=t.tools or guess_tools(t)) for t in transcripts]
    if for_model and any(probe.never_said for _, probe in written):
        transcripts = [
            replace(t, system=f"{t.system}\n{HOW_TO_REFUSE}".strip()) for t in transcripts
        ]
    if written:
        return _grouped(_with_written(transcripts, written, sweep), sweep)
    if not any(transcript.requests for transcript in transcripts):
        raise MidfoldError(f"These conversations hold no reply to measure by. {WRITE_PROBES}")
    cases = [Case(t, tuple(derive_probes(t)), _requests_within(t, sweep)) for t in transcripts]
    return _grouped(cases, sweep) if any(case.probes for case in cases) else cases


def _files(path: Path) -> Iterator[Path]:
    """The recordings in a folder, or a file with its subagents' logs."""
    if not path.is_dir():
        yield from logs_of(path)
    elif found := sorted(file for file in path.rglob("*.jsonl*") if file.is_file()):
        yield from found
    else:
        yield from sorted(path.rglob("*.json")) or Position(path).fail("it holds no JSON file")


def _requests_within(transcript: Transcript, sweep: Sequence[int] | None) -> int:
    return sum(not sweep or transcript.turns_in(at) <= sweep[-1] for at in transcript.requests)


def _with_written(
    transcripts: list[Transcript],
    written: list[tuple[Position, WrittenProbe]],
    sweep: Sequence[int] | None,
) -> list[Case]:
    cases = [Case(transcript, ()) for transcript in transcripts]
    for position, probe in written:
        placed = [tuple(probe.place(transcript, sweep)) for transcript in transcripts]
        if not any(placed):
            position.fail(_why_unplaced(probe, transcripts))
        cases = [replace(c, probes=c.probes + new) for c, new in zip(cases, placed, strict=True)]
    return cases


def _why_unplaced(probe: WrittenProbe, transcripts: list[Transcript]) -> str:
    named = [t for t in transcripts if probe.conversation in (None, t.name)]
    if not named:
        example = transcripts[0].name
        return f"no conversation is named {probe.conversation!r}; the first is {example!r}"
    for value in probe.needed:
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
        ladder = (turns for turns in _LADDER if 1.5 * turns <= lengths[-1])
        sweep = lengths if len(lengths) <= MAX_POINTS else [*ladder, lengths[-1]]
    if lengths[0] > sweep[-1]:
        raise MidfoldError(f"The first probe comes after {lengths[0]} turns. Ask for more turns.")

    def grouped(probes: tuple[Probe, ...]) -> tuple[Probe, ...]:
        within = (probe for probe in probes if probe.turns <= sweep[-1])
        return tuple(replace(p, turns=sweep[bisect_left(sweep, p.turns)]) for p in within)

    return [replace(case, probes=grouped(case.probes)) for case in cases]
