"""Patterns for the characters of decoded text, however often it has been encoded as JSON."""

MAX_DEPTH = 4  # of JSON inside the strings of JSON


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
WRAPPER = rf"(?:\{{{GAP}{QUOTE}(?i:(?:string|array)?_?values?){COLON})*"  # as OTLP wraps a value


def strings(*, is_list: bool) -> list[str]:
    """For each kind of quote, a string or a list's strings, up to the last closing quote.

    The opening quote is a group.
    """
    inner = r'(?:\\\\)*\\"|"\w'  # a double quote that cannot be the end of a string of JSON
    kinds = [(r"\\*'", rf"""[^'"\\\n]|\\+[^"\\]|{inner}""")]
    for code in "27":  # Some JSON writers spell quotes \u0022 and \u0027.
        other = rf'[^u"\\]|u(?:[^0]|0[^0]|00[^2]|002[^{code}])'
        kinds.append(
            (rf"\\+u002{code}", rf'[^"\\\n]|\\+(?:{other})|(?:\\{{3}})+u002{code}|{inner}')
        )
    for run in (2**depth for depth in range(MAX_DEPTH + 1)):  # Each depth doubles the backslashes.
        character = rf'[^"\\\n]|\\+[^"\\]|\\{{{2 * run}}}|\\{{{2 * run - 1}}}"'
        kinds.append((rf'\\{{{run - 1}}}"', character))
    between = rf"(?:{GAP}\}})?{GAP},{GAP}{WRAPPER}b?"
    return [
        f"({quote})(?:{quote}{between}{quote}|{each})+" if is_list else f"({quote})(?:{each})+"
        for quote, each in kinds
    ]
