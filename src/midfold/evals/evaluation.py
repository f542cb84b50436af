"""From settings to a report."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from midfold.errors import MidfoldError
from midfold.evals.inputs import WRITE_PROBES, load_cases
from midfold.evals.inputs.recordings import logged_messages
from midfold.evals.outcomes import Outcome
from midfold.evals.probes import Json
from midfold.evals.progress import show_progress
from midfold.evals.replay.figures import Replay
from midfold.evals.replay.meter import Meter
from midfold.evals.replay.needs import needs_of
from midfold.evals.report import Report
from midfold.evals.reports.scores import Scores
from midfold.evals.run import run_probes
from midfold.evals.strategies import DEFAULT_STRATEGIES, Factory, choose
from midfold.evals.suite import DEFAULT_TURNS, build_suite
from midfold.evals.transcript import Case

if TYPE_CHECKING:
    from midfold.evals.model import CachedModel


def evaluate(
    *files: str | os.PathLike[str],
    sessions: Sequence[str] = (),
    conversations: Mapping[str, list[Json]] | None = None,
    strategies: Sequence[Any] = DEFAULT_STRATEGIES,
    budget: int = 4_000,
    turns: Sequence[int] | None = None,
    seed: int = 0,
    histories: int = 5,
    wordings: str = "tuning",
    languages: Sequence[str] = (),
    model: str | None = None,
    base_url: str | None = None,
    window: int | None = None,
    progress: bool = False,
) -> Report:
    """Load N turns, test the next, and sweep N. The arguments are `midfold eval`'s options.

    `conversations` are lists of messages, by name, to use beside those in `files`.
    A strategy is a name, `"module:function"`, a function of messages and a budget, or a policy.
    """
    if min(budget, histories, *(turns or ())) < 1:
        raise MidfoldError("The budget, the turns and the histories must each be at least 1.")
    if not model and (base_url or window):
        raise MidfoldError("A base URL or a window needs a model. Name one with --model.")
    factories = choose(strategies, has_model=bool(model))
    sweep = sorted(set(turns)) if turns else None
    given = {name: logged_messages(name) for name in sessions} | dict(conversations or {})
    if files or given:
        if wordings != "tuning" or languages:
            raise MidfoldError("Wordings and languages belong to the built-in suite alone.")
        cases = load_cases(list(map(Path, files)), given, sweep, bool(model))
        source = _named([*(Path(file).name for file in files), *given])
    else:
        cases = build_suite(sweep or DEFAULT_TURNS, seed, histories, wordings, languages)
        source = f"the built-in suite ({wordings} wordings, seed {seed})"
    scored = [_scorable(case, bool(model)) for case in cases]
    if not _probe_count(scored) and _probe_count(cases):
        raise MidfoldError("These probes have no evidence to look for, so they need --model.")
    console = Console(stderr=True, quiet=not progress, markup=False, highlight=False)
    with ExitStack() as stack:
        answerer = None
        if model:
            from midfold.evals.model import open_cached_model  # Slow to import.

            answerer = stack.enter_context(open_cached_model(model, base_url, window, console))
            if budget > answerer.room:
                raise MidfoldError(
                    f"A budget of {budget:,} tokens is more than the {answerer.room:,} that "
                    f"{answerer.opened.name} can read. Lower --budget, or raise --window."
                )
        replays = {name: Replay() for name in factories if any(case.measured for case in cases)}
        runs = (run for case in scored for run in _run(case, factories, budget, answerer, replays))
        done = list(show_progress(runs, len(factories) * _probe_count(scored), console))
    by_strategy = ((name, tuple(o for by, o in done if by == name)) for name in factories)
    scores = tuple(Scores(name, outcomes) for name, outcomes in by_strategy if outcomes)
    notes = tuple(_notes(scores[0].outcomes if scores else (), cases, bool(model), budget))
    return Report(
        source, budget, answerer.opened.name if answerer else None, scores, notes, replays
    )


def _run(
    case: Case,
    factories: Mapping[str, Factory],
    budget: int,
    model: "CachedModel | None",
    replays: Mapping[str, Replay],
) -> Iterator[tuple[str, Outcome]]:
    """A strategy's probes of one history follow each other, so that a prompt cache serves them."""
    needs = dict(islice(needs_of(case.transcript).items(), case.measured)) if case.measured else {}
    for name, start in factories.items() if needs or case.probes else ():
        strategy = start(case.transcript, budget, model)
        meter = Meter(strategy, needs, replays[name]) if needs else None
        yield from ((name, outcome) for outcome in run_probes(strategy, case.probes, meter))


def _scorable(case: Case, has_model: bool) -> Case:
    probes = (probe for probe in case.probes if (probe.suits_model if has_model else probe.facts))
    return replace(case, probes=tuple(probes))


def _notes(
    outcomes: Sequence[Outcome], cases: list[Case], has_model: bool, budget: int
) -> Iterator[str]:
    if not outcomes:
        yield f"No tool call uses a value from earlier, so there are no probes. {WRITE_PROBES}"
    if not has_model and (left_out := _probe_count(cases) - len(outcomes)):
        yield f'Left out: {left_out} with no evidence, such as "never said", which need a model.'
    if fitting := sum(outcome.history_tokens <= budget for outcome in outcomes):
        advice = " Lower the budget to tell strategies apart." * (2 * fitting > len(outcomes))
        yield f"For {fitting} of {len(outcomes)} probes the whole history fits the budget.{advice}"


def _probe_count(cases: list[Case]) -> int:
    return sum(len(case.probes) for case in cases)


def _named(names: list[str]) -> str:
    return " and ".join(names) if len(names) < 3 else f"{names[0]} and {len(names) - 1} more"
