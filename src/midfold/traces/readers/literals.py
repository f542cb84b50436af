"""Values that were printed by Python or by Node.js, where JSON would have been kinder."""

import ast
import json
import re
from typing import Any

from midfold.traces.readers.values import decoded

_MAX_LITERAL = 4 * 2**20  # Python's parser needs about a hundred times the text in memory.
_DATETIME = "{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}"
# NumPy prints an array with no commas between its items.
_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|\})(\s+(?=['"{]))?""")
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


def structured(value: Any) -> Any:
    """The list or object that a cell holds as JSON or as pandas prints it. Else the cell."""
    if not isinstance(value, str) or not value.startswith(("[", "{")):
        return value
    parsed = decoded(value)
    return from_python(value) if parsed is value else parsed


def from_python(text: str) -> Any:
    if len(text) > _MAX_LITERAL:
        return text
    try:
        with_commas = _ITEM.sub(lambda item: item[1] + ("," if item[2] else ""), text)
        return _evaluate(ast.parse(with_commas, mode="eval").body)
    except (SyntaxError, ValueError, TypeError, LookupError, RecursionError, MemoryError):
        return text


def _evaluate(node: ast.expr) -> Any:
    """Nothing is run: this adds NumPy's arrays and the dates in them to plain literals."""
    match node:
        case ast.Dict(keys, values):
            return {str(_evaluate(k)): _evaluate(v) for k, v in zip(keys, values, strict=True) if k}
        case ast.List(items) | ast.Tuple(items):
            return [_evaluate(item) for item in items]
        case ast.Name("nan"):
            return None
        case ast.Call(ast.Attribute(attr="datetime"), parts):
            return _DATETIME.format(*map(_evaluate, parts), 0, 0, 0, 0)
        case ast.Call(_, [argument]):  # array([...]), Timestamp("..."), UUID("...")
            return _evaluate(argument)
    return ast.literal_eval(node)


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
