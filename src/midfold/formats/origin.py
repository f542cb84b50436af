"""Who wrote a message. Providers have one role for the user and for programs that speak for one."""

import re
from collections.abc import Mapping
from typing import Any, Literal

Origin = Literal["user", "program", "engine"]

# For adapters, which convert the view back before it is sent: no provider takes this key.
ORIGIN_KEY = "midfold_origin"
# A plain dict has no field for it, so a program says so by the tag that it opens with.
_PROGRAM_TAG = re.compile(
    r"\s*<(?:data|check|documents?|tool_(?:result|response|output)s?|system-reminder"
    r"|task-notification|local-command-\w+|command-(?:name|message)|bash-(?:input|stdout|stderr)"
    r"|environment_context|turn_aborted)[\s/>]"
)


def with_origin(raw: Mapping[str, Any], origin: Origin) -> dict[str, Any]:
    return {**raw, ORIGIN_KEY: origin}


def origin_of(raw: Mapping[str, Any], role: str, text: str) -> Origin:
    if role != "user":
        return "program"
    marked: Origin | None = raw.get(ORIGIN_KEY)
    return marked or ("program" if _PROGRAM_TAG.match(text) else "user")
