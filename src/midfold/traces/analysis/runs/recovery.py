"""Whether an agent got past a call that failed."""

import re
from dataclasses import replace
from itertools import islice

from midfold.traces.analysis.runs.run import RunStep

MAX_STEPS_AHEAD = 60
MAX_ARGUMENT_CHARACTERS = 2_000
MAX_WORDS_OF_A_KEY = 4  # such as an id or a name, which a correction replaces whole
_WORD = re.compile(r"[^\W_]+")
_NO_VALUE = re.compile(r'"\w+":|\\[nt]')


def with_recoveries(steps: list[RunStep]) -> list[RunStep]:
    """It has recovered once a later call, to much the same end, succeeds."""
    return [
        replace(step, recovered_at=_success(step, steps)) if step.failure else step
        for step in steps
    ]


def _success(failed: RunStep, steps: list[RunStep]) -> int | None:
    """A shell serves many ends, so not any success of the same tool will do."""
    ahead = steps[failed.number : failed.number + MAX_STEPS_AHEAD]
    later = [step for step in ahead if step.depth == failed.depth]
    if failed.kind != "tool":  # A model call. Any other span is no call of the agent's.
        answers = (s for s in later if s.kind in ("reply", "tool") and not s.failure)
        return next((step.number for step in answers if failed.kind == "reply"), None)
    calls = [step for step in later if step.kind == "tool"]
    wanted, name = _values(failed), _words(failed.tool)
    next_try = islice((step for step in calls if step.tool == failed.tool), 1)
    corrections = list(next_try) if len(wanted) <= MAX_WORDS_OF_A_KEY else []
    for step in calls:
        other = _words(step.tool)
        is_alike = step.tool == failed.tool or (step is calls[0] and _is_kin(name, other, wanted))
        is_alike = is_alike and _shares_half(wanted, _values(step))
        # As find_user_by_name is to find_user_by_email.
        is_other_way = step is calls[0] and name != other and name[:3] == other[:3]
        has_ended = step.node.span.kind == "tool" and step.node.span.duration_ns is not None
        is_success = not step.failure and (has_ended or step.text is not None)
        if is_success and (is_alike or is_other_way or step in corrections):
            return step.number
    return None


def _is_kin(name: list[str], other: list[str], values: set[str]) -> bool:
    """Another tool that acts on the same thing, as modify_order_items and exchange_order_items."""
    return bool(values) and len(name) > 2 and name[-2:] == other[-2:]


def _shares_half(words: set[str], others: set[str]) -> bool:
    return 2 * len(words & others) >= len(words)


def _values(step: RunStep) -> set[str]:
    return set(_words(_NO_VALUE.sub(" ", step.arguments[:MAX_ARGUMENT_CHARACTERS])))


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())
