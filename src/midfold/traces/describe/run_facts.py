"""What an overview says of agents' runs."""

from collections.abc import Iterator

from midfold.traces.analysis.runs import Run, Runs
from midfold.traces.analysis.runs.window import Window
from midfold.traces.describe import runs as worded
from midfold.traces.describe.sentences import Sentence, ranked
from midfold.traces.wording import counted, word


def failed_calls(runs: Runs) -> int:
    return sum(len(error.cases) for error in runs.tool_errors)


def error_count(runs: Runs | None, failed_spans: int) -> str:
    """A small model that reads "errors: 0" looks no further."""
    if runs and (count := failed_calls(runs)) > failed_spans:
        statuses = f"Number of failed spans: {failed_spans:,}. " if failed_spans else ""
        return f"{statuses}Number of tool calls that returned an error: {count:,}."
    return f"Total number of errors (failed spans): {failed_spans:,}."


def failure_facts(runs: Runs, length: int) -> Iterator[Sentence]:
    errors = runs.tool_errors
    if not errors:
        return
    if len(errors) == 1:
        yield Sentence(f"What went wrong: {worded.error_sentence(errors[0], runs)}")
        return
    by_tool = ", ".join(f"{word(tool, 60)} ({n:,})" for tool, n in runs.failures_by_tool[:length])
    recovered = sum(error.recovered for error in errors)
    yield Sentence(
        f"Number of tool calls that failed: {failed_calls(runs):,}, of which the agent recovered "
        f"from {recovered:,}. Tools by most failures: {by_tool}."
    )
    lines = [worded.error_sentence(error, runs) for error in errors[:length]]
    yield from ranked("most common tool error", lines)


def summary_facts(runs: Runs, length: int) -> Iterator[Sentence]:
    if runs.caveat:
        yield Sentence(runs.caveat)
    yield from outcome_facts(runs, length)
    for run, window in runs.windows[:1]:
        if len(window.prompts) > 1:
            yield Sentence(fullest(runs, run, window, length))


def fullest(runs: Runs, run: Run, window: Window, length: int) -> str:
    whose = "The run's context window: "
    if len(runs.all) > 1:
        whose = f"The fullest context window is that of run {word(run.id)}. "
    parts = worded.parts_sentence(window.peak.parts, length)
    return f"{whose}{worded.peak_sentence(window)} What filled that window, most first: {parts}."


def outcome_facts(runs: Runs, length: int) -> Iterator[Sentence]:
    if runs.outcomes and len(runs.all) > 1:
        yield Sentence(" ".join(worded.outcome_sentences(runs.outcomes, length)))
    elif runs.outcomes:
        verdict = "failed" if runs.outcomes.failed else "succeeded"
        yield Sentence(f"The run's recorded outcome is {runs.all[0].outcome:g}: it {verdict}.")


def no_status(runs: Runs) -> str:
    """An error that a tool returned as text has no status, and is an error all the same."""
    if count := failed_calls(runs):
        return f"No span has an error status, but {counted(count, 'tool call')} returned an error."
    return "No span has an error status."
