"""Turns text into the terms that are indexed and searched.

Every backend indexes these same terms, so all rank alike. The rules are part of the store's
format, which is why the stemmer is a fixed one and not a library's.
"""

import re
import unicodedata
from functools import lru_cache

MAX_TERM_LENGTH = 128

STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about above after again all also am an and any are aren as at be because been before
        being below between both but by can could couldn d did didn do does doesn doing don during
        each for from had hadn has hasn have haven having he her here hers herself him himself his
        how i if in into is isn it its itself just ll m me might more most my myself no nor not of
        on once only or other our ours ourselves own re s same she should shouldn so some such t
        than that the their theirs them themselves then there these they this those through to too
        until us ve very was wasn we were weren what when where which while who whom whose why
        will with would wouldn you your yours yourself""",
    )
)

# Words of asking. They are indexed, but say nothing of what a request is about.
_ASKING = """ago already anything ask back earlier else ever get give go hello help hey hi know let
    like mention need now ok okay please really remind say show sure tell thank up want yes"""

_IRREGULAR = {
    form: forms.split("/")[0]
    for forms in re.findall(
        r"\S+",
        """become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought
        catch/caught child/children choose/chose/chosen come/came draw/drew/drawn
        drive/drove/driven eat/ate/eaten fail/failure/failures fall/fell/fallen feel/felt
        find/found fly/flew/flown forget/forgot/forgotten freeze/froze/frozen get/got/gotten
        give/gave/given go/went/gone/goes/going grow/grew/grown hang/hung hear/heard hold/held
        keep/kept know/knew/known lead/led lose/lost make/made mean/meant meet/met pay/paid
        person/people run/ran say/said see/saw/seen sell/sold send/sent speak/spoke/spoken
        spend/spent stick/stuck take/took/taken teach/taught tell/told think/thought
        throw/threw/thrown use/used/using win/won write/wrote/written""",
    )
    for form in forms.split("/")[1:]
}
_INFLECTION = re.compile(r"(?<=..)(?:ies|ied)$|(?<=..[^sui])s$")
_PARTICIPLE = re.compile(r"(.*[aeiouy].*?)(?:ing|(?<!e)ed)")
_DERIVATION = re.compile(r"(?<=....)(?:ation|ment|ness|ful|ity|ive|ate|ion|ly|al|er)$")
_DOUBLED = re.compile(r"(?<=.)([^aeiousf])\1$")

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Lao, CJK
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0981-\u0dff])"  # with Indic vowel signs
_TOKEN = re.compile(rf"[{_UNSPACED}]+|{_LETTER}+(?:[-_.]{_LETTER}+)*")
_ASCII_TOKEN = re.compile(r"[A-Za-z0-9]+(?:[-_.][A-Za-z0-9]+)*")  # the same, and far quicker
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_JOINER = re.compile(r"[-_.]")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENT = re.compile("[\u0300-\u036f]")
_DIGIT = re.compile(r"\d")
_QUANTITY = re.compile(r"\d{1,4}(?:\.\d+)?(?:st|nd|rd|th|[mnu]?s|[kmg]b|[ap]m)?", re.IGNORECASE)
_ESCAPE = re.compile(r"\\[nrt]")
_TIMED_OUT = re.compile(r"\b(?i:tim(?:e|es|ed|ing)[ -]outs?)\b")


def terms(text: str) -> list[str]:
    """Stems without stop words. `req-41a` and `PoolTimeout` count whole and in their parts."""
    return [term for token in _tokens(text) for term in _terms_of(token)]


def query_terms(text: str) -> list[str]:
    """As `terms`, each once, but an id stays whole: `req-41a` must not find `req-41b`."""
    found = (_terms_of(token)[: 1 if is_identifier(token) else None] for token in _tokens(text))
    return list(dict.fromkeys(term for terms in found for term in terms))


def keywords(text: str) -> list[str]:
    """What a request is about: its `query_terms` without the words of asking."""
    return [term for term in query_terms(text) if term not in FILLER]


def all_terms(text: str) -> list[str]:
    """As `terms`, with the stop words too: the "A" of "plan A" may be all that there is to find."""
    return [term for token in _tokens(text) for term in _terms_of(token) or [token.casefold()]]


def is_identifier(term: str) -> bool:
    """Whether it has a digit, and is more than a year, a quantity or a decimal."""
    return len(term) >= 4 and bool(_DIGIT.search(term)) and not _QUANTITY.fullmatch(term)


def stem(word: str) -> str:
    word = _IRREGULAR.get(word, word)
    word = _INFLECTION.sub(lambda ending: "" if ending[0] == "s" else "y", word)
    if participle := _PARTICIPLE.fullmatch(word):
        word = participle[1]
    word = _DERIVATION.sub("", _DERIVATION.sub("", word))
    word = _DOUBLED.sub(r"\1", word)
    if len(word) > 5:
        word = word.removesuffix("at")
    return word[:-1] if len(word) > 3 and word[-1] in "eiy" else word


def _tokens(text: str) -> list[str]:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    pattern = _ASCII_TOKEN if text.isascii() else _TOKEN
    return pattern.findall(_TIMED_OUT.sub("timeout", _ESCAPE.sub(" ", text)))


def _terms_of(token: str) -> tuple[str, ...]:
    if not token.isascii() and _IS_UNSPACED.match(token):
        return tuple(token[at : at + 2] for at in range(max(1, len(token) - 1)))
    return _split(token[: 8 * MAX_TERM_LENGTH])


@lru_cache(maxsize=50_000)
def _split(token: str) -> tuple[str, ...]:
    pieces = _JOINER.split(token)
    humps = [hump for piece in pieces if piece.isalpha() for hump in _HUMP.split(piece)]
    words = (word[:MAX_TERM_LENGTH].casefold() for word in (token, *pieces, *humps))
    kept = (stem(word) if word.isalpha() else word for word in words if word not in STOP_WORDS)
    return tuple(dict.fromkeys(kept))


FILLER = STOP_WORDS | frozenset(terms(_ASKING))  # the terms that `keywords` leaves out
