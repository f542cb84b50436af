"""From settings to a report."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from midfold.errors import MidfoldError
from midfold.evals.inputs import load_cases
from midfold.evals.outcomes import Outcome
from midfold.evals.probes import Case
from midfold.evals.progress import show_progress
from midfold.evals.report import Report
from midfold.evals.reports.results import Results
from midfold.evals.reports.scores import Scores
from midfold.evals.run import run_probes
from midfold.evals.strategies import DEFAULT_STRATEGIES, Choice, choose
from midfold.evals.suite import DEFAULT_TURNS, build_suite
from midfold.evals.transcript import Transcript

if TYPE_CHECKING:
    from midfold.evals.model import CachedModel


def evaluate(
    *files: str | os.PathLike[str],
    sessions: Sequence[str] = (),
    strategies: Sequence[Any] = DEFAULT_STRATEGIES,
    budget: int = 4_000,
    turns: Sequence[int] | None = None,
    seed: int = 0,
    histories: int = 5,
    model: str | None = None,
    base_url: str | None = None,
    window: int | None = None,
    progress: bool = False,
) -> Report:
    """Load N turns, test the next, and sweep N. The arguments are `midfold eval`'s options.

    A strategy is a name, `"module:function"`, a function of messages and a budget, or a policy.
    """
    if min(budget, histories, *(turns or ())) < 1:
        raise MidfoldError("The budget, the turns and the histories must each be at least 1.")
    if not model and (base_url or window):
        raise MidfoldError("A base URL or a window needs a model. Name one with --model.")
    choices = choose(strategies, has_model=bool(model))
    sweep = sorted(set(turns)) if turns else None
    if files or sessions:
        cases = load_cases(list(map(Path, files)), sessions, sweep, for_model=bool(model))
        source = _named([*(Path(file).name for file in files), *sessions])
    else:
        cases = build_suite(sweep or DEFAULT_TURNS, seed, histories)
        source = f"the built-in suite (seed {seed})"
    scored = cases if model else _with_evidence(cases)
    console = Console(stderr=True, quiet=not progress, markup=False, highlight=False)
    with ExitStack() as stack:
        answerer = None
        if model:
            from midfold.evals.model import open_cached_model  # Slow to import.

            answerer = stack.enter_context(open_cached_model(model, base_url, window, console))
            _check_room(answerer, budget)
        total = len(choices) * _probe_count(scored)
        outcomes = list(show_progress(_run(scored, choices, budget, answerer), total, console))
    scores = tuple(
        Scores(choice.name, tuple(o for o in outcomes if o.strategy == choice.name))
        for choice in choices
    )
    notes = _notes(scores[0].outcomes, _probe_count(cases), budget)
    model_name = answerer.opened.name if answerer else None
    return Report(Results(source, budget, model_name, scores, tuple(notes)))


def _run(
    cases: list[Case], choices: list[Choice], budget: int, model: "CachedModel | None"
) -> Iterator[Outcome]:
    """Probes of one history follow each other, so that a model's prompt cache serves them."""
    for case in (case for case in cases if case.probes):
        transcript = Transcript(case.conversation)
        for choice in choices:
            strategy = choice.start(transcript, budget, model)
            yield from run_probes(choice.name, strategy, case.probes, model)


def _with_evidence(cases: list[Case]) -> list[Case]:
    scored = [replace(case, probes=tuple(p for p in case.probes if p.facts)) for case in cases]
    if not _probe_count(scored):
        raise MidfoldError("These probes have no evidence to look for, so they need --model.")
    return scored


def _check_room(model: "CachedModel", budget: int) -> None:
    if budget > model.room:
        raise MidfoldError(
            f"A budget of {budget:,} tokens is more than the {model.room:,} that "
            f"{model.opened.name} can read. Lower --budget, or raise --window."
        )


def _notes(outcomes: Sequence[Outcome], probes: int, budget: int) -> Iterator[str]:
    if left_out := probes - len(outcomes):
        yield f'Left out: {left_out} with no evidence, such as "never said", which need a model.'
    if fitting := sum(outcome.history_tokens <= budget for outcome in outcomes):
        advice = " Lower the budget to tell strategies apart." * (2 * fitting > len(outcomes))
        yield f"For {fitting} of {len(outcomes)} probes the whole history fits the budget.{advice}"


def _probe_count(cases: list[Case]) -> int:
    return sum(len(case.probes) for case in cases)


def _named(names: list[str]) -> str:
    return " and ".join(names) if len(names) < 3 else f"{names[0]} and {len(names) - 1} more"
