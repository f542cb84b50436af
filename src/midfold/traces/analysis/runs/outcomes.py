"""What sets the runs that failed apart from those that succeeded."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, lgamma
from statistics import median
from typing import Literal, NamedTuple

from midfold.traces.analysis.runs.failures import error_pattern
from midfold.traces.analysis.runs.run import Run, RunStep

SIGNIFICANCE = 0.05
MIN_RUNS_WITH_TRAIT = 3


class RunTrait(NamedTuple):
    kind: Literal["call", "error", "any error", "unrecovered", "cut off"]
    tool: str = ""
    pattern: str = ""


@dataclass(frozen=True)
class Contrast:
    trait: RunTrait
    failed: int  # runs with the trait
    succeeded: int
    p_value: float  # by Fisher's exact test
    is_clear: bool  # even allowing for the number of traits that were tried
    example: RunStep  # from a run on the side that the trait is typical of


@dataclass(frozen=True)
class Outcomes:
    failed: list[Run]
    succeeded: list[Run]
    contrasts: list[Contrast]  # those unlikely to be chance, strongest first

    def is_sign_of_failure(self, contrast: Contrast) -> bool:
        return contrast.failed * len(self.succeeded) > contrast.succeeded * len(self.failed)

    @property
    def median_steps(self) -> tuple[float, float]:
        failed, succeeded = ([len(r.steps) for r in runs] for runs in (self.failed, self.succeeded))
        return median(failed or [0]), median(succeeded or [0])


def outcomes_of(runs: Sequence[Run]) -> Outcomes | None:
    """A run failed if it scored in the lower half of the range: 0 to 1, or else that seen."""
    scores = [run.outcome for run in runs if run.outcome is not None]
    if not scores:
        return None
    middle = 0.5 if 0 <= min(scores) <= max(scores) <= 1 else (min(scores) + max(scores)) / 2
    failed = [run for run in runs if run.outcome is not None and run.outcome < middle]
    succeeded = [run for run in runs if run.outcome is not None and run.outcome >= middle]
    return Outcomes(failed, succeeded, _contrasts(failed, succeeded))


def _contrasts(failed: list[Run], succeeded: list[Run]) -> list[Contrast]:
    steps: dict[RunTrait, tuple[list[RunStep], list[RunStep]]] = defaultdict(lambda: ([], []))
    for side, runs in enumerate((failed, succeeded)):
        for run in runs:
            for trait, step in _traits(run).items():
                steps[trait][side].append(step)
    tried = {t: pair for t, pair in steps.items() if sum(map(len, pair)) >= MIN_RUNS_WITH_TRAIT}
    p_values = {
        trait: _fisher(len(bad), len(failed), len(good), len(succeeded))
        for trait, (bad, good) in tried.items()
    }
    ranked = sorted(p_values, key=lambda trait: (p_values[trait], trait))
    # Benjamini and Hochberg's bound on the share of false discoveries.
    passing = (n for n, t in enumerate(ranked, 1) if p_values[t] <= SIGNIFICANCE * n / len(ranked))
    clear = max(passing, default=0)
    contrasts = []
    seen: Counter[tuple[RunStep, ...]] = Counter()
    for place, trait in enumerate(ranked):
        bad, good = tried[trait]
        typical = bad if len(bad) * len(succeeded) > len(good) * len(failed) else good
        if p_values[trait] < SIGNIFICANCE and not seen[(*bad, *good)]:
            found = Contrast(trait, len(bad), len(good), p_values[trait], place < clear, typical[0])
            contrasts.append(found)
        seen[(*bad, *good)] += 1
    return contrasts


def _traits(run: Run) -> dict[RunTrait, RunStep]:
    traits: dict[RunTrait, RunStep] = {}
    for step in reversed(run.steps):
        if step.kind == "tool":
            traits[RunTrait("call", step.tool)] = step
        if step.is_cut_off:
            traits[RunTrait("cut off")] = step
        if step.failure:
            traits[RunTrait("error", step.tool, error_pattern(step))] = step
            traits[RunTrait("any error")] = step
        if step.failure and not step.recovered_at:
            traits[RunTrait("unrecovered")] = step
    return traits


def _fisher(some: int, of: int, others: int, of_others: int) -> float:
    """Two-sided: the chance of a split no likelier than this one."""
    drawn = some + others

    def chance(count: int) -> float:
        ways = _log_choose(of, count) + _log_choose(of_others, drawn - count)
        return exp(ways - _log_choose(of + of_others, drawn))

    chances = map(chance, range(max(0, drawn - of_others), min(drawn, of) + 1))
    seen = chance(some) * (1 + 1e-9)
    return min(sum(each for each in chances if each <= seen), 1)


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
