"""Credentials in spans are masked before a hosted model sees them.

The same rules run in two places: under the span store, where no SQL can go round them, and over
each outgoing request, which covers memory and turns that were first held with a local model.
They keep to what both Python and RE2 understand, and they leave JSON valid.
"""

import re

from midfold.traces.store.base import SpanStore

MASK = "[masked]"

# A name that ends like this holds a credential: "x-api-key" does, and "input_tokens" does not.
_NAME = (
    r"(?:authorization|cookie|passw(?:or)?d|passphrase|pwd|secret|token|credentials?"
    r"|(?:api|access|account|private|secret|signing|subscription)[-_. ]?keys?"
    r"|[-_.](?:auth|pass)|[?&](?:key|sig|signature))(?:[._](?:value|base))?"
)
# What joins a name to its value in JSON: a colon, {"name": N, "value": V}, or ["x-api-key", V].
_JOINED = (
    rf"(?:{_NAME}QUOTE\s*(?::|,\s*QUOTEvalueQUOTE\s*:)\s*\[?"
    r"|\[\s*QUOTE(?:authorization|cookie|[\w-]*api-key)QUOTE\s*,)\s*QUOTE"
)
_PASSWORD = r"(?:passw(?:or)?d|pwd|secret)"  # Unlike "token", it is never a metric or prose.
_WELL_KNOWN = (
    r"\b(?:sk|pk|rk)[-_][A-Za-z0-9_-]{16,}",
    r"\b(?:gh[pousr]|github_pat|hf|lsv2|gsk|npm)_[A-Za-z0-9_]{20,}",
    r"\b(?:xox[a-z]|glpat)-[A-Za-z0-9_-]{10,}",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"\bAIza[A-Za-z0-9_-]{30,}",
    r"\beyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[A-Za-z0-9+/=\s]|\\+[nr])*",
)
RULES = (
    (rf'(?i)({_JOINED})(?:[^"\\]|\\[^"]|\\"[^,:}}\]"\\])+'.replace("QUOTE", '"'), rf"\1{MASK}"),
    (rf'(?i)({_JOINED})[^"\\]+'.replace("QUOTE", r'\\+"'), rf"\1{MASK}"),  # JSON inside a string
    (rf'(?i)({_PASSWORD}\\*"\s*:\s*)-?[0-9][0-9.]*', r"\1null"),
    (rf"(?i)({_NAME}'?\s*[:=]\s*\[?b?')[^'\"\\]+", rf"\1{MASK}"),
    (rf'(?i)({_NAME} ?= ?\\*")[^"\\\s,:}}\]][^"\\]*', rf"\1{MASK}"),
    (r'(?i)((?:authorization|cookie) ?[:=] ?)[^"\\\s\[][^"\\\n]*', rf"\1{MASK}"),
    (rf"(?i)({_NAME} ?= ?|{_PASSWORD}: |--[a-z-]*{_NAME} )[^\"'\\\s&,;\[{{]{{4,}}", rf"\1{MASK}"),
    (rf"(?i)({_NAME}: )[^\"'\\\s&,;\[{{]{{12,}}", rf"\1{MASK}"),
    (r"(?i)(\bbearer )[A-Za-z0-9._~+/=-]{12,}", rf"\1{MASK}"),
    (r"(\bBasic )[A-Za-z0-9+/]*[0-9+][A-Za-z0-9+/]{8,}=*", rf"\1{MASK}"),
    (r'(://[^\s/:@"\\]*:)[^\s/"\\]+@', rf"\1{MASK}@"),
    ("|".join(_WELL_KNOWN), MASK),
)
_COMPILED = [(re.compile(pattern), replacement) for pattern, replacement in RULES]


def mask(text: str) -> str:
    for pattern, replacement in _COMPILED:
        text = pattern.sub(replacement, text)
    return text


def masked_store(store: SpanStore) -> SpanStore:
    return store.masked(RULES)
