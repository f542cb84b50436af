"""Whether a view shows the agent calls that it never made."""

from collections import defaultdict
from functools import cache
from typing import Any

from midfold.evals.calls import arguments_of
from midfold.evals.transcript import Transcript
from midfold.formats.message import Call


class RecordedCalls:
    def __init__(self, transcript: Transcript) -> None:
        self._by_id: defaultdict[str, list[Call]] = defaultdict(list)  # Recordings reuse ids.
        for raw in transcript.messages:
            for call in transcript.read(raw).calls:
                self._by_id[call.id].append(call)
        self.is_altered = cache(self._is_altered)

    def _is_altered(self, shown: Call) -> bool:
        return not any(_is_faithful(shown, real) for real in self._by_id[shown.id])


def _is_faithful(shown: Call, real: Call) -> bool:
    """It has the name and all the keys, and a value that was cut says so."""
    if shown == real:
        return True
    arguments, real_arguments = arguments_of(shown), arguments_of(real)
    if shown.name != real.name or arguments.keys() != real_arguments.keys():
        return False
    return all(
        value == real_arguments[key] or _is_marked(value, real_arguments[key])
        for key, value in arguments.items()
    )


def _is_marked(shown: Any, real: Any) -> bool:
    """Whether it holds words of its own. What is merely shorter passes for the real thing."""
    if isinstance(shown, dict) and isinstance(real, dict):
        return any(key not in real or _is_marked(shown[key], real[key]) for key in shown)
    if isinstance(shown, list) and isinstance(real, list):
        return any(all(_is_marked(item, other) for other in real) for item in shown)
    if isinstance(real, str):
        return isinstance(shown, str) and shown not in real
    return isinstance(shown, str) and shown not in str(real)
