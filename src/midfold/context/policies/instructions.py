"""Tells a user's standing instruction from a passing request, by its English wording."""

import re
from functools import lru_cache

LIKELY = 0.1

_LEAD = (
    r"(?:^|[:;,(—–]\s*|\s-\s|\d\.\s|\b(?:and|but|so|you|we|please|also|just|to)\s+)"
    r"(?:(?:should|must|will|can|may|please)\s+)?"
)
_FIRM = re.compile(
    _LEAD
    + r"(?:never|always|do not(?! (?:know|have|remember|recall|see|think))|must(?:n't| not)?)\s"
    r"|(?:^|[:;,—–]\s*|\b(?:please|and|but)\s+)(?:don't|avoid|remember|make sure|be sure)\s"
    r"|\b(?:from (?:now|here|this point) on|going forward|for the rest of|at all times|whenever"
    r"|under no circumstance|no matter what|(?:every|each|any) time|in (?:the )?future|off.limits"
    r"|(?:all|every|each)(?: of)?(?: your)? (?:answer|repl|respons)|keep in mind|until I say"
    r"|(?:ground|standing|house|one) (?:rule|instruction)|not allowed|forbidden)"
    r"|^\W*(?:rule|important|constraint|requirement)s?\b",
    re.IGNORECASE,
)
# A rule also shows in its reach: it speaks of all of something, and of what should be done.
_REACH = re.compile(r"\b(?:each|every\w*|any\w*|all|none|no|nothing|whichever|whatever)\b", re.I)
_DUTY = re.compile(r"\b(?:your?|should|needs? to|ha(?:s|ve) to|I(?:'d| would) like|I want)\b", re.I)
_MILD = re.compile(
    r"^\W*(?:please )?(?:only|use|keep|stick|stay|treat|answer|reply|respond|call me|refer|prefer"
    r"|ignore|leave|note|correction|actually)\b"
    r"|\b(?:I(?:'d| would)? (?:prefer|rather)|should(?:n't| not)|(?:don't|do not) want|instead of)"
    r"\b",
    re.IGNORECASE,
)


@lru_cache(maxsize=32_768)
def firmness(sentence: str) -> float:
    """1 for a plain rule, less for what may be a preference or a correction, else 0."""
    sentence = sentence.replace("’", "'")
    if _FIRM.search(sentence):
        return LIKELY if sentence.endswith("?") else 1
    if sentence.endswith("?"):
        return 0
    if _REACH.search(sentence) and _DUTY.search(sentence):
        return LIKELY
    return 0.04 if _MILD.search(sentence) else 0
