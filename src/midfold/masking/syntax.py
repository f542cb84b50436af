"""Patterns for the characters of decoded text, however often it has been encoded as JSON."""

from collections.abc import Iterator

MAX_DEPTH = 4  # of JSON inside the strings of JSON
MAX_NESTING = 12  # of objects and lists under a credential's name


def one_of(characters: str) -> str:
    codes = "|".join(f"{ord(each):04x}" for each in characters)
    return rf"(?:\\*[{characters}]|\\+u(?i:{codes}))"


QUOTE, EQUALS, SLASH, LT, GT = map(one_of, ("\"'", "=", "/", "<", ">"))
SPACE = r"(?:[ \t]|\\+t)"
GAP = r"(?:\s|\\+[nrt])*"
LINE_START = rf'(?:^|[\n"]|\\n){SPACE}*(?:- )?'
WORD_START = r"(?:\b|_|\\[bfnrt]|\\u[0-9a-fA-F]{4}|%[0-9a-fA-F]{2}|\[[0-9;]*m)"
_LINE_BREAK = r"[\r\n]|$|\\+(?:[nr]|$)"
LINE_END = rf'(?:{_LINE_BREAK}|\\*"(?:[\s,:)}}\]]|\\*"|{_LINE_BREAK}))'
WORD_END = rf"(?:[,;)\]}}]*(?:\s|\\+[t\s]|{_LINE_BREAK}|{QUOTE}(?:\W|$))|{LT}{SLASH})"
COMMA, COLON = f"{QUOTE}{GAP},{GAP}", f"{QUOTE}{GAP}:{GAP}"  # after a string
_ESCAPED_QUOTE = r'(?:\\\\)*\\"'
_INNER_QUOTE = rf'{_ESCAPED_QUOTE}|"\w'  # It cannot be the end of a string of JSON.
# A quote, and the character that shows it to end no string of JSON at any depth.
MID_QUOTE = rf'\\*"{GAP}(?:[^\s,:}}\]\\"]|\\+[/u])'
_IN_LINE = r'[^"\\\n]|\\+[^"\\]'
_ESCAPED_STRING = f"{_ESCAPED_QUOTE}(?:{_IN_LINE})*{_ESCAPED_QUOTE}"


def _string_kinds() -> Iterator[tuple[str, str]]:
    yield r"\\*'", rf"""[^'"\\\n]|\\+[^"\\]|{_INNER_QUOTE}"""
    for code in "72":  # Some JSON writers spell quotes \u0027 and \u0022.
        other = rf'[^u"\\]|u(?:[^0]|0[^0]|00[^2]|002[^{code}])'
        escaped = rf"(?:\\{{3}})+u002{code}"
        yield rf"\\+u002{code}", rf'[^"\\\n]|\\+(?:{other})|{escaped}|{_INNER_QUOTE}'
    for run in (2**depth for depth in range(MAX_DEPTH + 1)):  # Each depth doubles the backslashes.
        yield rf'\\{{{run - 1}}}"', rf'{_IN_LINE}|\\{{{2 * run}}}|\\{{{2 * run - 1}}}"'


# Each way to write a quote, and a character of a string in such quotes.
STRINGS = [(quote, f"(?:{character})") for quote, character in _string_kinds()]


def container(quote: str, character: str) -> str:
    """An object, list or tuple whose strings are in such quotes, or as much as is there.

    One in bare double quotes may be JSON that has to stay valid, so only the text's end cuts it.
    """
    is_bare = quote == r'\\{0}"'
    string = f"{quote}{character}*" + (f"(?:{quote}|$)" if is_bare else f"(?:{quote})?")
    if "'" in quote or quote.endswith("7"):  # Python puts an apostrophe in double quotes.
        string += rf"""|"[^"\n]*'[^"\n]*"|{_ESCAPED_STRING}"""
    close = r"(?:[)\]}]|$)" if is_bare else r"[)\]}]?"
    pattern = r"\[\]"
    for _ in range(MAX_NESTING):
        pattern = rf'[(\[{{](?:{string}|[^"\\()\[\]{{}}]|\\+[^"\\]|{pattern})*{close}'
    return pattern


def go_container() -> str:
    """The rest of a map, slice or struct as Go prints it, or as much as is there."""
    inside = ""
    for _ in range(MAX_NESTING):
        inside = rf'(?:[^"\\\n\[\]{{}}]|\\+[^"\\n]|{MID_QUOTE}|[\[{{]{inside}[\]}}]?)*'
    return rf"{inside}[\]}}]?"


def lines(start: str) -> str:
    """The lines that follow, as long as they start like this."""
    string = f" *{_ESCAPED_STRING}"
    encoded = rf'(?:{string})?(?:[:=,\[-]{string}|{_ESCAPED_QUOTE}[\w:]|[^"\\\n]|\\+[^"\\n])*'
    return rf"(?:[\r\n]+{start}[^\r\n]*|(?:\\+[rn])+{start}{encoded})+"


def yaml_block(indent: int) -> str:
    """The lines that belong to a key with this indent, or one more."""
    return lines(rf" {{{indent}}}(?:  | ?- )")
