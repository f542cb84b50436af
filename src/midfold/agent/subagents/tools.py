"""How subagents are offered to a model. Each word here costs the local model time and accuracy."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

from midfold.agent.subagents.items import Part, Unit
from midfold.agent.subagents.limits import MAX_DEPTH
from midfold.agent.subagents.specialists import Specialists
from midfold.agent.subagents.team import Team
from midfold.agent.tools import Tool, parameters
from midfold.agent.turn import TurnContext
from midfold.errors import MidfoldError

MAX_PLAN_CHARACTERS = 1_000
LISTING_TOOLS = ("sql", "find_spans")
TOO_LITTLE_SHOWN = 4  # A list is of little use once it has this many times the rows shown.
DELEGATE_HINT = "\n[Too many to read here. If each must be read, delegate: use deep_search.]"

_TEXT: dict[str, Any] = {"type": "string"}
_NUMBER = {"type": "integer"}
_READ = {"type": "string", "enum": list(get_args(Part))}
_PER = {"type": "string", "enum": list(get_args(Unit))}


def with_subagents(tools: Sequence[Tool], turn: TurnContext) -> list[Tool]:
    """A local model has too few steps to need a plan."""
    team, is_hosted = Team(turn), turn.analyst.model.is_hosted
    is_main = turn.analyst.depth < MAX_DEPTH
    specialists = Specialists(team)
    offered = [_hinting(tool) if tool.name in LISTING_TOOLS else tool for tool in tools]
    offered += [_search(specialists), _augment(specialists)]
    if is_main:
        offered.append(_delegate(team))
    if is_main and is_hosted:
        offered.append(_PLAN)
    return offered


def _delegate(team: Team) -> Tool:
    return Tool(
        "delegate",
        "Give a long task to a subagent. It cannot see this conversation.",
        parameters("task", task=_TEXT),
        team.delegate,
    )


def _search(specialists: Specialists) -> Tool:
    return Tool(
        "deep_search",
        "Slow. A subagent reads every span that meets the SQL condition `where`, to judge its "
        "meaning by a yes/no `question`. `read`: output, input or all.",
        parameters("question", "where", "read", question=_TEXT, where=_TEXT, read=_READ),
        specialists.search,
    )


def _augment(specialists: Specialists) -> Tool:
    selection = {"where": _TEXT, "read": _READ, "per": _PER}
    answer = {"choices": _TEXT, "score": _NUMBER, "variations": _NUMBER}
    return Tool(
        "augment",
        "Slow. A subagent stores a label for each span that meets `where`: one of `choices` "
        "(a,b,c), a `score` of 1 to N, N `variations`, or else free text.",
        parameters("name", "instruction", name=_TEXT, instruction=_TEXT, **selection, **answer),
        specialists.augment,
    )


def _keep_plan(steps: str) -> str:
    """The call itself is the plan: the analyst pins the newest one."""
    if len(steps) > MAX_PLAN_CHARACTERS:
        raise MidfoldError(f"A plan has at most {MAX_PLAN_CHARACTERS} characters. Shorten it.")
    return "Noted."


_PLAN = Tool(
    "plan",
    "For work of several steps: a short checklist, which stays in view until you replace it.",
    parameters("steps", steps=_TEXT),
    _keep_plan,
)


def _hinting(tool: Tool) -> Tool:
    """A listing opens with its total, and numbers the rows that it shows."""

    def run(**arguments: Any) -> str:
        text = str(tool.run(**arguments))
        total = re.match(r"[A-Za-z ]*(\d[\d,]*)", text)
        shown = max(1, len(re.findall(r"(?m)^\d+\. ", text)))
        is_too_big = total and int(total[1].replace(",", "")) > TOO_LITTLE_SHOWN * shown
        return text + DELEGATE_HINT if is_too_big else text

    return replace(tool, run=run)
