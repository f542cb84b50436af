"""Values that were printed by Python, where JSON would have been kinder."""

import ast
import re
from typing import Any

from midfold.traces.readers.values import decoded

_MAX_LITERAL = 4 * 2**20
_MAX_SYNTAX = 2**18  # Python's parser needs up to 700 bytes for a character outside a string.
_DATETIME = "{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}"
# NumPy prints an array with no commas between its items.
_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|\})(\s+(?=['"{]))?""")


def structured(value: Any) -> Any:
    """The list or object that a cell holds as JSON or as pandas prints it. Else the cell."""
    if not isinstance(value, str) or not value.startswith(("[", "{")):
        return value
    parsed = decoded(value)
    return from_python(value) if parsed is value else parsed


def from_python(text: str) -> Any:
    if len(text) > _MAX_LITERAL or (len(text) > _MAX_SYNTAX and _syntax_in(text) > _MAX_SYNTAX):
        return text
    try:
        with_commas = _ITEM.sub(lambda item: item[1] + ("," if item[2] else ""), text)
        return _evaluate(ast.parse(with_commas, mode="eval").body)
    except (SyntaxError, ValueError, TypeError, LookupError, RecursionError, MemoryError):
        return text


def _syntax_in(text: str) -> int:
    return len(text) - sum(len(item[1]) - 1 for item in _ITEM.finditer(text))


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
        case ast.Call(_, [], fields):  # Message(role="user")
            return {field.arg: _evaluate(field.value) for field in fields}
        case ast.Call(_, [argument]):  # array([...]), Timestamp("..."), UUID("...")
            return _evaluate(argument)
    return ast.literal_eval(node)
