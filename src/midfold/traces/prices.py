"""Models' list prices, from the table that ships with genai-prices."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from functools import lru_cache
from typing import Any, NamedTuple

DAY_NS = 86_400 * 10**9
# Asked for models whose names do not give their provider away, such as embeddings.
LIKELY_PROVIDERS = ("openai", "aws", "google", "cohere", "voyageai")
_EPOCH = date(1970, 1, 1)


class Rates(NamedTuple):
    """US dollars a token."""

    input: float
    cached: float
    cache_write: float
    cache_write_1h: float
    output: float


class Price(NamedTuple):
    """Rates, and the calls that they apply to."""

    rates: Rates
    min_input_tokens: int = 0
    since_ns: int = 0
    opens_ns: int = 0  # into the day, in UTC
    lasts_ns: int = DAY_NS


def rates(model: str | None, input_tokens: int, start_ns: int) -> Rates | None:
    for price in prices(model) if model else ():
        is_open = (start_ns - price.opens_ns) % DAY_NS < price.lasts_ns
        if is_open and start_ns >= price.since_ns and input_tokens >= price.min_input_tokens:
            return price.rates
    return None


@lru_cache(maxsize=4096)
def prices(model: str) -> tuple[Price, ...]:
    """The first that applies to a call is its price. Empty if the model is not known."""
    from genai_prices import Usage, calc_price  # Slow to import, and many traces have no LLM.

    for reference, provider_id in _spellings(model):
        try:
            listed = calc_price(Usage(), reference, provider_id=provider_id).model.prices
        except LookupError:
            continue
        if not isinstance(listed, list):
            return tuple(_tiers(listed))
        conditional = (
            _limited(price, entry.constraint)
            for entry in reversed(listed[1:])
            for price in _tiers(entry.prices)
        )
        return (*conditional, *_tiers(listed[0].prices))
    return ()


def _tiers(listed: Any) -> Iterator[Price]:
    """A long prompt raises the rate of all a call's tokens."""
    fresh = listed.input_mtok or 0
    read = fresh if listed.cache_read_mtok is None else listed.cache_read_mtok
    write = listed.cache_write_mtok or fresh
    parts = (fresh, read, write, listed.cache_write_1h_mtok or write, listed.output_mtok or 0)
    starts = {tier.start + 1 for part in parts for tier in getattr(part, "tiers", ())}
    for size in sorted({0, *starts}, reverse=True):
        yield Price(Rates._make(_rate(part, size) for part in parts), size)


def _rate(per_million: Any, size: int) -> float:
    if hasattr(per_million, "tiers"):
        passed = [tier.price for tier in per_million.tiers if size > tier.start]
        per_million = passed[-1] if passed else per_million.base
    return float(per_million) / 1e6


def _limited(price: Price, constraint: Any) -> Price:
    if hasattr(constraint, "start_date"):
        return price._replace(since_ns=(constraint.start_date - _EPOCH).days * DAY_NS)
    if hasattr(constraint, "start_time"):
        opens, closes = _into_day(constraint.start_time), _into_day(constraint.end_time)
        return price._replace(opens_ns=opens, lasts_ns=(closes - opens) % DAY_NS)
    return price


def _into_day(moment: time) -> int:
    seconds = datetime.combine(_EPOCH, moment, moment.tzinfo or UTC).timestamp()
    return int(seconds) * 10**9 % DAY_NS


def _spellings(model: str) -> list[tuple[str, str | None]]:
    """Gateways put the provider first, as in `mistral/mistral-small` or `openai:gpt-4o`."""
    prefixed = re.fullmatch(r"([\w-]+)[/:](?:.*/)?(.+)", model)
    provider, name = prefixed.groups() if prefixed else (None, model)
    return [(model, None), *((name, each) for each in (provider, None, *LIKELY_PROVIDERS))]
