"""What counts as a credential, as RE2 replacements that are applied in order.

RE2 takes linear time, and is what both span stores run, so no SQL can go round these rules. It
cannot look ahead. So the rules put a mark where a credential should start, take the mark off what
is plainly none, and mask what follows the marks that are left.
"""

from midfold.masking.syntax import (
    COLON,
    COMMA,
    EQUALS,
    GAP,
    GT,
    LINE_END,
    LINE_START,
    LT,
    MID_QUOTE,
    QUOTE,
    SLASH,
    SPACE,
    STRINGS,
    WORD_END,
    WORD_START,
    container,
    go_container,
    lines,
    one_of,
    yaml_block,
)

MASK = "[masked]"

# The marks are noncharacters, which Unicode sets aside for a program's own use.
_FIELD = "\ufdd0"  # before a quoted string, or an object or list with any
_VALUE = "\ufdd1"  # the same, or else one word
_MAYBE = "\ufdd2"  # the same, unless the word is one of prose
_LINE = "\ufdd3"  # the same, or else the rest of the line
_HARMLESS = "\ufdd4"  # after a name that only looks like a credential's
_END = "\ufdd5"  # beside a quote that ends a string, and so starts no credential
_WHOLE = "\ufdd6"  # before an object, list or block that goes whole
_MARK, _BARE, _ANY_MARK = f"[{_FIELD}-{_LINE}]", f"[{_VALUE}-{_LINE}]", f"[{_FIELD}-{_WHOLE}]"

# A name that ends like this holds a credential: "x-api-key" does, and "input_tokens" does not.
_SUFFIX = r"(?:[-_.]?(?:values?|base|confirm(?:ation)?|hash|string|data|b64|[0-9]{1,2}))?"
_PASSWORD = rf"(?:pass(?:w(?:or)?ds?|phrase|code)|pwd|[a-z][-_.](?:pass|pw)){_SUFFIX}"
_NAME = (
    rf"(?:{_PASSWORD}|(?:authorization|cookies?|secret|token|credentials?|[-_.](?:auth|pat)"
    r"|(?:api|access|account|app|auth|client|encryption|licen[cs]e|master|private|secret|shared"
    r"|signing|subscription)[-_. ]?keys?|(?-i:[A-Z0-9]_KEY)|(?:api|access|auth)[-_]?tokens"
    rf"|jsessionid|phpsessid){_SUFFIX})"
)
_HARMLESS_NAME = (
    r"(?:first|last|per|eos|bos|pad|unk|stop|next|page|continuation|cancellation|unexpected)"
    r"[-_ ]?token|(?:cache|foreign|idempotency|object|partition|primary|public|routing|s3|sort)"
    r"[-_]?key|[0-9]:secret|\bhas_?(?:api_?key|token|password)"
)
_PROSE = r"(?-i:[A-Z]?[a-z]{1,15}(?:[A-Z_./-][a-z]{2,15})*|[A-Z_]{1,20}|[0-9.]{1,9}[a-z]{0,2})"
_PLACEHOLDER = (
    r"\[(?:masked|redacted|filtered)\]|\*+|\$\{\{?[\w. ]+(?::-)?\}+|(?-i:\$[A-Z_]+)|\$[0-9]|\?"
    r"|%[sqvw]|\.\.\.|\{\{?[a-z_. ]+\}+|<[a-z_ -]+>|none|null|nil|undefined|true|false|str|string"
)
_COMPLAINT = "required|invalid|expired|missing"
_CODE = (
    r"(?:async|await|new) |(?:self|this|os|process|config|settings|options|args)\.[a-z_]|=+ "
    rf"|[a-z_.]+\((?:\)|{QUOTE}|[a-z_.]+[,)])|[a-z_]+\.[a-z_.]*{_NAME}{WORD_END}|optional\["
)
_AFTER_A_STRING = (
    rf"[)}}\];]*(?:[,:+]?(?:\s|\\+[nr]|$)|[,:+)}}\];]{QUOTE}|{QUOTE}(?:\W|$)"
    r"|[,:](?:[\[{]|(?:-?[0-9][0-9.e+-]*|true|false|null)[,}\]]))"
)
_BEFORE_A_STRING = rf"(?:^|[\s(\[{{:,+]|{EQUALS}|\\[nrt]){_MARK}?[bfr]?"
_GO_TYPE = r"map\[\w+\](?:interface ?\{\}|\w+)"
_OPENING = rf"(?:[(\[{{]|(?-i:[A-Z])\w*\(|{_GO_TYPE}\{{)"
_BARE_KEY = rf"[\w.$-]* *(?:[:,(]|{EQUALS}{GT}?)"
_UP_TO_A_STRING = rf"{_OPENING}(?:[(\[{{\s]|\\+[nrt]|\[\]|\{{\}}|{_MARK}|{_BARE_KEY})*b?"
# What describes a credential, as a tool's schema does, or only counts tokens.
_SCHEMA = (
    rf"\{{[^{{}}]*{QUOTE}(?:type{COLON}\[?{GAP}{QUOTE}(?:string|integer|object|array){QUOTE}"
    rf"|(?:anyOf|oneOf|allOf|\$ref|logprob|secretName){COLON})"
)
_COUNTS = rf"\{{(?:{GAP}{QUOTE}\w+{COLON}[0-9.]+,?)+{GAP}\}}"
_UNQUOTED = rf"""(?:[^"'\\\n\[\]{{}}]|{one_of("=<>&/")})"""
_NEWLINE = r"(?:\r?\n|(?:\\+r)?\\+n)"
_YAML_BLOCK = rf" *{_NEWLINE}(?:(?: +|- ){QUOTE}?[\w.-]+{QUOTE}?:| +[-#] )"
_NEXT = f"(?: +|{COMMA}{QUOTE})"  # argument of a command, on a line or in a list
_OPTIONS = rf'(?:{_NEXT}[^\s"\\]+){{0,12}}?{_NEXT}'
_YAML_COLON = (
    rf"{SPACE}*:{SPACE}+(?:(?:\||{GT})[-+]?{GAP}|[\w\[\]]+ {EQUALS} )?"  # or a type's, in code
)
_IN_URL = r'(?:[^\s/"\\]|\\+u)'

# Keys that are known by their shape, wherever they stand.
_KEYS = (
    r"sk-(?:proj|ant|or|lf|svcacct|admin)-[\w-]{16,}|sk[-_][\w-]*[A-Za-z0-9]{16}",
    r"[sr]k_(?:live|test|prod)_\w{10,}|(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b|AIza[\w-]{30,}",
    r"(?:gh[pousr]|hf|gsk|npm|whsec|r8|shp(?:at|ca|pa|ss)|lin_api|ntn|pscale_[a-z]+|do[opr]_v1"
    r"|glsa|glc|sntry[su]|rubygems|pcsk|sbp|dckr_pat|lsv2_[a-z]{2})_[A-Za-z0-9]{20}",
    r"(?:xox[a-z]|xapp|gl(?:pat|rt|dt|ptt|oas)|GOCSPX|PMAK|NRAK|AGE-SECRET-KEY)-[\w.-]{10,}",
    r"(?:pplx|xai|tvly|nvapi|pul|xkeysib|sq0[a-z]{3})-[\w-]*[A-Za-z0-9]{20}",
    r"(?:github_pat_|pypi-AgE|ya29\.|hv[sb]\.|dp\.pt\.|ATATT3|dapi[0-9a-f]{16})[\w.=-]{16,}",
    r"SG\.[\w-]{20,}\.[\w-]{20,}|[0-9]{8,10}:AA[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w.-]*",
    r"AKCp\w{60}|[0-9a-f]{32}-us[0-9]|SK[0-9a-f]{32}|[MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27}",
)
# Credentials that are known by their place: what comes before, the credential, what comes after.
_WEBHOOK = r"/(?:bot\d+:|services/T\w+/B\w+/|api/webhooks/\d+/)".replace("/", SLASH)
_PEM = rf"(?:-?[\w\s:,]|{one_of('+/=')}|\\+[nrt]|{QUOTE}{GAP}\+{GAP}{QUOTE})+"
_XML_PAIR = rf"{_NAME}{LT}{SLASH}(?:name|key){GT}{GAP}{LT}(?:value|string)"
_XML_TAG = rf"(?:{LT}[\w:.-]*{_NAME}(?: [^<>]*)?|{_XML_PAIR}){GT}{GAP}(?:<!\[CDATA\[)?"
_NAME_LAST = rf"{COMMA}{QUOTE}(?:name|key){COLON}{QUOTE}[\w.-]*{_NAME}{QUOTE}"
_IN_XML = rf'(?:[^"\\]|\\+[^"\\]|(?:{EQUALS}\\*")?{MID_QUOTE})'
# A rule for each, since RE2 has no backreference with which to find an element's own end tag.
_XML_PARENTS = ("secrets?", "credentials?", "(?:passwords?|token|cookies|api[-_]?keys?)")
_TABLE = rf"{LINE_START}\[\[?[\w.-]*(?:{_NAME}|secrets)(?:\.[\w-]+)*\]\]?"  # of TOML or INI
_IN_TABLE = rf"(?:{SPACE}+|[#;\]]|{QUOTE}?[\w.-]+{QUOTE}?{SPACE}*{EQUALS})"
_PLACES = (
    *(
        (
            rf"{LT}[\w:.-]*{name}(?: [^<>]*)?{GT}",
            rf"{GAP}{LT}\w{_IN_XML}*?",
            rf'{LT}{SLASH}[\w:.-]*{name}{GT}|\\*"{GAP}(?:[,:}}\]]|$)|$',
        )
        for name in _XML_PARENTS
    ),
    (rf"(?:{_NAME}|secrets):", rf"map\[[\w./-]+:{go_container()}", ""),
    ("secrets:", rf"(?:\[[^\s\[\]{{}}\\\"']+ |\{{\w+:[^\s\\\"']){go_container()}", ""),
    ("-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----", _PEM, ""),
    (rf':{SLASH}{{2}}[^\s/:@"\\]*:', rf"{_IN_URL}+|[0-9]*[a-z+](?:{_IN_URL}|{SLASH})*?", "@"),
    (rf"jdbc:oracle:\w+:\w+{SLASH}", f"{_IN_URL}+", "@"),
    (rf":{SLASH}{{2}}", r"\w{20,}", "@"),
    (r"\w:", r'[^\s:"\\]+', r"@(?:tcp|unix)\("),
    (rf"{_NAME}:{GAP}- ", rf"[\w+/=-]+(?:{GAP}- [\w+/=-]+)*", LINE_END),
    (_WEBHOOK, r"[\w-]{12,}", ""),
    (_XML_TAG, r'(?:[^<"\\]|\\+[^<"\\])+?', rf"(?:\]\]>)?{LT}{SLASH}"),
    (f'"value{COLON}{QUOTE}', r'[^"\\]+', _NAME_LAST),
    (rf"[a-z][-_]?key{QUOTE}? ?[:=] ?{QUOTE}?", r"[a-z0-9]{16,}[g-z][a-z0-9]{8,}", WORD_END),
)


def _mark(mark: str, *introductions: str) -> tuple[str, str]:
    return f"(?i)({'|'.join(introductions)})", rf"\1{mark}"


def _unmark(before: str, mark: str, after: str) -> tuple[str, str]:
    return f"(?i)({before}){mark}({after})", r"\1\2"


def _groups(count: int) -> str:
    """Of alternatives that have a group each, the group of the one that matched."""
    return "".join(rf"\{group + 1}" for group in range(count))


def _mask_yaml_blocks() -> tuple[str, str]:
    indents = range(0, 18, 2)  # A replacement can name nine groups.
    blocks = (
        rf'((?:^|[\n"]|\\n)[ -]{{{at},{at + 1}}}\w[\w.-]*:){_MARK}*{_WHOLE} *{yaml_block(at)}'
        for at in indents
    )
    return "|".join(blocks), f"{_groups(len(indents))} {MASK}"


def _mask_containers() -> tuple[str, str]:
    kinds = (
        rf"({quote}\[masked\]{quote})(?:{_GO_TYPE}|\w*){container(quote, each)}"
        for quote, each in STRINGS
    )
    return f"{_MARK}{_WHOLE}(?:{'|'.join(kinds)})", _groups(len(STRINGS))


def _mask_strings() -> tuple[str, str]:
    kinds = (f"({quote}){each}+" for quote, each in STRINGS)
    return f"{_MARK}(b?)(?:{'|'.join(kinds)})", _groups(len(STRINGS) + 1) + MASK


_FINDING = (
    # Mask what needs no mark.
    _mark(_HARMLESS, _HARMLESS_NAME),
    (rf"({WORD_START})(?:{'|'.join(_KEYS)})[\w-]*", rf"\1{MASK}"),
    *((f"(?i)({before})(?:{it})({after})", rf"\1{MASK}\2") for before, it, after in _PLACES),
    (rf"(?i)({_PASSWORD}{COLON})-?[0-9][0-9.e+-]*", r"\1null"),  # A number, and JSON stays valid.
    (f"(?i)({_TABLE}) *{lines(_IN_TABLE)}", rf"\1 {MASK}"),
    # Mark where a credential should start.
    (rf"(?i)({LINE_START}(?:secrets|credentials) )(\{{)", rf"\1{_FIELD}\2"),  # a block of HCL
    (rf"(?i)({LINE_START}[\w.-]*(?:{_NAME}|secrets):)({_YAML_BLOCK})", rf"\1{_WHOLE}\2"),
    (rf"(?i)(secrets{QUOTE}? *(?::|{EQUALS}{GT}?) *)({_OPENING})", rf"\1{_FIELD}\2"),
    _mark(_LINE, rf"{LINE_START}[\w.-]*{_PASSWORD}(?:{_YAML_COLON}|{SPACE}+{EQUALS}{SPACE}+)"),
    (rf"(?i)(cookie{SPACE}*[:=]{SPACE}*\[?)([\w.-]+{EQUALS})", rf"\1{_LINE}\2"),
    _mark(
        _MAYBE,
        rf"authorization: digest(?: \S+){{0,12}}? response{EQUALS}",
        rf"authorization{SPACE}*[:=]{SPACE}*\[?[a-z-]{{3,12}} ",
        rf"{WORD_START}(?:bearer|(?-i:AUTH(?: [a-z]+)?)|identified(?: with \w+)? by) ",
        rf"(?:{_PASSWORD}|api[-_ ]?key|token|secret) (?:is|provided):? ",
        rf"\b(?:auth|pass){EQUALS}|{_PASSWORD}:{SPACE}*(?:\n|\\+n){SPACE}+",
        rf'(?:^|["?]|{one_of("&")})(?:key|auth|code|sig){EQUALS}|signature{EQUALS}',
    ),
    _mark(
        _VALUE,
        rf"(?:{LINE_START}[\w.-]*{_NAME}|{_PASSWORD}){_YAML_COLON}",
        rf"{_NAME}(?:{QUOTE}\]?|{QUOTE} +value)?{SPACE}*(?::?{EQUALS}{GT}?|%3D){SPACE}*"
        r"(?:SecretStr\()?",
        rf"{WORD_START}(?-i:sessionid){EQUALS}",  # A cookie. `session_id` is what groups traces.
        rf"(?:--[a-z-]*{_NAME}|requirepass|(?-i:ENV|set) \w*_{_NAME}) +",
        rf"{WORD_START}(?:mysql\w*|mariadb){_OPTIONS}(?-i:-p)",
        rf"{WORD_START}(?:(?:sshpass|login|mongo\w*){_OPTIONS}-p|redis-cli{_OPTIONS}-a){_NEXT}",
        rf"{WORD_START}curl{_OPTIONS}(?:-u|--user){_NEXT}?{QUOTE}?[\w.@-]*:",
        rf"(?:name|key): *{QUOTE}?[\w.-]*{_NAME}{QUOTE}?,?{GAP}value: *",
    ),
    _mark(_MAYBE, f"{_NAME}(?:{_YAML_COLON}|:)", f"{WORD_START}password "),
    _mark(_FIELD, rf"{_NAME}{COLON}\{{[^{{}}]*{QUOTE}value{COLON}"),  # It may look like a schema.
    _mark(
        _FIELD,
        rf"(?:{_NAME}|secrets|{QUOTE}(?:auth|pass)){COLON}",
        rf"(?:secrets|credentials|cookies|passwords|api_?keys)\.[\w.-]+{COLON}",  # flattened
        rf"{_NAME}{COMMA}(?:{QUOTE}type{COLON}{QUOTE}\w+{COMMA})?{QUOTE}value{COLON}",
        rf"{QUOTE}--[a-z-]*{_NAME}{COMMA}",
        rf"[\[(]{GAP}b?{QUOTE}(?:[\w-]*(?:authorization|cookie|[-_]{_NAME}|api[-_]?key)){COMMA}",
    ),
)
_MASKING = (
    _unmark("", _WHOLE, rf" *{_NEWLINE} +(?:type|description|secretName):"),
    _mask_yaml_blocks(),
    (_WHOLE, ""),
    (f"{_MARK}+({_MARK})", r"\1"),  # The first mark that was put in a place counts.
    # Take the mark off placeholders, code and prose.
    _unmark("", _MARK, rf"(?:{_PLACEHOLDER}|{QUOTE}?(?:{_COMPLAINT}))(?:{WORD_END}|[&;,)])"),
    _unmark("", _MARK, rf"{QUOTE}(?:{_PLACEHOLDER})(?:{QUOTE}(?:\W|$)|$)|{_SCHEMA}"),
    _unmark(f"token{COLON}", _FIELD, _COUNTS),
    _unmark(rf"{QUOTE}(?:auth|pass){COLON}", _FIELD, rf"[\[{{]|{QUOTE}{_PROSE}[.:!?]*{WORD_END}"),
    _unmark("", _BARE, _CODE),
    _unmark(" = ", _BARE, r"[a-z_][\w.]*[(\[]"),
    _unmark("", _MAYBE, rf"""(?:{_PROSE}|[^\w"'\\\[{{]+)[.:!?]*(?:{WORD_END}|[&,])"""),
    _unmark(": ", _VALUE, rf"{_PROSE}(?::|,? [a-z]+(?:[^:=a-z]|$))"),
    _unmark(rf"(?-i:{WORD_START}(?:OLD)?PWD){EQUALS}", _VALUE, SLASH),
    _unmark("", _FIELD, rf'{QUOTE}[^"]{{0,30}}{COMMA}{QUOTE}logprob'),
    # The quote ends a string that holds the name, as in input("Password: ").
    *(
        (f"({_BEFORE_A_STRING}{quote}{each}*{_MARK}{each}*{quote})", rf"\1{_END}")
        for quote, each in STRINGS
    ),
    (f"({QUOTE}){_END}({_AFTER_A_STRING})", rf"{_END}\1\2"),
    # Mask what follows a mark. An object or list gives way to a string in its own kind of quotes.
    (f"({_MARK})({_UP_TO_A_STRING})({QUOTE})", rf"\1{_WHOLE}\3{MASK}\3\2\3"),
    _mask_containers(),
    (rf"{_WHOLE}{QUOTE}\[masked\]{QUOTE}", ""),
    _mask_strings(),
    _unmark("", _BARE, rf"""\{{+(?:[\s}}."'\\{_END}]|$)|\[\]|[\[(]?{GAP}{_END}"""),
    (_END, ""),
    (rf"{_VALUE}\[{_UNQUOTED}+\]({WORD_END})|{_MARK}\{{\w{_UNQUOTED}*\}}", rf"{MASK}\1"),
    (rf'{_LINE}[^\s"\'\\](?:\\*[^\\\n])*?({LINE_END})', rf"{MASK}\1"),
    (
        rf"""{_BARE}(\[?)(?:[^\s"'\\\[&;,]|\\+[^\s"'\\nrtu]|\\+u(?:00[^2]|0[^0]|[^0]|002[^27]))(?:\\*[^\s\\])*?"""
        rf"({one_of('&;,')}[\w.%-]+{EQUALS}|{WORD_END})",
        rf"\1{MASK}\2",
    ),
    # A separator first means an empty value, unless what follows can be no name.
    (rf"""{_VALUE}[&;,]+[^\s"'\\=]*[0-9][^\s"'\\=]*?({WORD_END}|[&;,])""", rf"{MASK}\1"),
    (_ANY_MARK, ""),
)
RULES = (*_FINDING, *_MASKING)
# No rule changes a text that this does not match.
SUSPECT = "|".join([*(f"(?:{pattern})" for pattern, _ in _FINDING), _ANY_MARK])
