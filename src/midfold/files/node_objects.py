"""Objects as Node.js prints them, which is how its console exporters write."""

import json
import re
from typing import Any

_PRINTED_BY_NODE = re.compile(
    r"""(?P<string>(?:'(?:[^'\\\n]|\\.)*+'?|"(?:[^"\\\n]|\\.)*+"?|`(?:[^`\\\n]|\\.)*+`?))
      | (?P<joint>\s\+\n\s*)
      | (?P<key>(?<![\w$])[A-Za-z_$][\w$]*+)(?=:)
      | (?P<elided>\[(?:Object|Array)\]|\.\.\.\ \d+\ more\ items?)
      | (?P<undefined>undefined)
      | (?P<noise>\.\.\.\ \d+\ more\ characters?|\b[A-Z]\w*+(?:\(\d+\))?\ (?=[{\[]))
      | (?P<arrow>\ =>)""",
    re.VERBOSE,
)


def from_node(text: str) -> Any:
    """An object as `console.dir` prints it. Raises ValueError if it is not one."""
    return json.loads(_PRINTED_BY_NODE.sub(_as_json, text).replace('"\0"', ""))


def _as_json(token: re.Match[str]) -> str:
    if token.lastgroup == "string":
        escaped = token[0][1:-1].encode("latin-1", "backslashreplace")
        return json.dumps(escaped.decode("unicode_escape"))
    if token.lastgroup in ("key", "elided"):
        return json.dumps(token[0])
    return {"joint": "\0", "undefined": "null", "noise": "", "arrow": ":"}[str(token.lastgroup)]
