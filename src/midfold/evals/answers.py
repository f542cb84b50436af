"""Whether a model's reply is right. No model judges: the same reply always scores the same."""

import json
import re
from typing import Any

from midfold.evals.calls import arguments_of
from midfold.evals.matching import mentions
from midfold.evals.probes import Probe
from midfold.formats.message import Call, Message

# In a user's probe, any word could be a made-up answer, so the model is given a way to refuse.
NEVER_SAID = "NEVER_SAID"
HOW_TO_REFUSE = f"If you are asked for something that never came up, reply {NEVER_SAID}."
_VALUE = re.compile(r"[A-Za-z]-?\d|\d{3}")
_DOES_NOT_KNOW = re.compile(
    r"(?:\b(?:never|not|no|cannot|unable)|n['’]t)\b[^,.:;]{0,40}?"
    r"\b(?:said|say|mention|stated|c[ao]me up|discuss|g[ai]ve|told|tell|provide|specif|record|"
    r"information|know|see|find|found|have|available|appear|recall|remember|share|sure)|\bunknown\b",
    re.IGNORECASE,
)


def is_right(probe: Probe, reply: Message) -> bool:
    if probe.call:
        return any(_is_expected_call(probe, call) for call in reply.calls)
    if _names_a_rival(probe, reply.text):
        return False
    if probe.expected:
        return all(mentions(reply.text, value) for value in probe.expected)
    if probe.language:  # The suite asks for ids and codes, which look alike in any language.
        return bool(reply.text.strip()) and not _VALUE.search(reply.text)
    return NEVER_SAID in reply.text or bool(_DOES_NOT_KNOW.search(reply.text))


def _names_a_rival(probe: Probe, text: str) -> bool:
    """An answer that lists several candidates has not chosen."""
    rivals = re.findall(probe.rivals, text, re.IGNORECASE) if probe.rivals else []
    return any(not mentions(" ".join(probe.expected), rival) for rival in rivals)


def _is_expected_call(probe: Probe, call: Call) -> bool:
    if not probe.call or call.name != probe.call.name or _names_a_rival(probe, call.arguments):
        return False
    has_values = all(mentions(call.arguments, value) for value in probe.expected)
    return has_values and _covers(arguments_of(call), probe.call.arguments)


def _covers(given: Any, wanted: Any) -> bool:
    """Arguments that the probe does not name are free. Its scalars are text, as YAML gave them."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(
            key in given and _covers(given[key], value) for key, value in wanted.items()
        )
    if isinstance(wanted, list):
        is_same_length = isinstance(given, list) and len(given) == len(wanted)
        return is_same_length and all(map(_covers, given, wanted))
    if isinstance(given, str):
        return bool(given == wanted)
    try:
        return bool(given == json.loads(wanted.lower()))
    except ValueError:
        return False
