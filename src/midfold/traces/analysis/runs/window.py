"""What fills a model's window: each prompt by its parts, and what those cost over the run.

A prompt's size is the provider's own count. Its parts are estimated from their text, and scaled to
the growth that the provider reported, so that they add up. What the recording lacks, such as a
coding agent's system prompt, is a part of its own.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from midfold.text.tokens import estimate
from midfold.traces.analysis.runs.breaks import Break, breaks_in, token_prices
from midfold.traces.analysis.runs.run import Run, RunStep, Source, Thread, ThreadMessage
from midfold.traces.analysis.tree import Node

# Tokenizers and chat templates differ by no more than this. A wider gap is missing text.
MAX_SCALE = 1.6
MAX_FIRST_SCALE = 1.25  # A first prompt is the likeliest to lack its tool schemas.
FREE = (0.0, 0.0)
MIN_RESULT_SHARE = 0.01  # of the largest prompt, for a result to be worth listing
SAMPLED_CHARACTERS = 20_000


class Part(NamedTuple):
    source: Source | Literal["unrecorded"]
    tool: str = ""  # whose results these are


UNRECORDED = Part("unrecorded")


@dataclass(frozen=True)
class PromptSize:
    call: int  # from 1
    node: Node
    step: int
    tokens: int
    cached_tokens: int
    parts: Counter[Part]  # They add up to `tokens`.


@dataclass(frozen=True)
class CarriedResult:
    step: RunStep
    tokens: int
    calls: int  # whose prompts held it
    cost: float | None  # over those calls, with the cache's discount


@dataclass(frozen=True)
class Window:
    prompts: list[PromptSize]
    results: list[CarriedResult]  # by tokens over all calls, most first
    breaks: list[Break]
    is_counted: bool  # by the provider; otherwise every size is an estimate

    @cached_property
    def peak(self) -> PromptSize:
        return max(reversed(self.prompts), key=lambda prompt: prompt.tokens)

    @cached_property
    def totals(self) -> Counter[Part]:
        """Over all calls."""
        return sum((prompt.parts for prompt in self.prompts), Counter())


def window_of(run: Run, thread: Thread) -> Window:
    sizes: list[PromptSize] = []
    parts: Counter[Part] = Counter()
    ledger, estimated = _Ledger(), 0
    is_counted = any(prompt.usage and prompt.usage.input_tokens for prompt in thread.prompts)
    for call, (prompt, dropped) in enumerate(thread.replay(), 1):
        counted = prompt.usage.input_tokens if prompt.usage else 0
        for entry in dropped:
            parts[_part(entry)] -= ledger.drop(entry)
        if not sizes:
            ledger.measure(prompt.added, counted, (0, MAX_FIRST_SCALE))
        else:  # Earlier calls' gaps and rounding are no part of this one's growth.
            gap = sizes[-1].tokens - estimated if not dropped else sizes[0].parts[UNRECORDED]
            room = counted and counted - parts.total() - gap
            ledger.measure(prompt.added, room, (1 / MAX_SCALE, MAX_SCALE))
        is_billed = bool(counted) or not is_counted  # A call that failed or was stopped is not.
        ledger.charge(token_prices(prompt, sizes[-1].tokens if sizes else 0) if is_billed else FREE)
        for entry in prompt.added:
            parts[_part(entry)] += ledger.add(entry)
        if is_billed:
            cached = prompt.usage.cached_tokens if prompt.usage else 0
            whole, estimated = _adding_up(+parts, counted), parts.total()
            sizes.append(PromptSize(call, prompt.node, prompt.step, whole.total(), cached, whole))
    carried = [
        CarriedResult(run.steps[number - 1], *ledger.carried(entry))
        for entry, number in run.result_steps.items()
        if entry in ledger.sent
    ]
    least = MIN_RESULT_SHARE * max(size.tokens for size in sizes)
    carried = [result for result in carried if result.tokens >= least]
    carried.sort(key=lambda result: -result.tokens * result.calls)
    return Window(sizes, carried, breaks_in(thread), is_counted)


class _Ledger:
    """Each entry's size, and the calls and dollars for which it stayed in the prompt."""

    def __init__(self) -> None:
        self.sent: dict[
            ThreadMessage, tuple[int, float]
        ] = {}  # calls and price, less those of copies held
        self._tokens: dict[ThreadMessage, int] = {}
        self._held: Counter[ThreadMessage] = Counter()
        self._calls = 0
        self._prices = (0.0, 0.0)  # in this call, of a new token and of one sent before
        self._price_so_far = 0.0  # of a token that every call carried
        self._is_priced = True

    def measure(
        self, added: tuple[ThreadMessage, ...], room: int, scales: tuple[float, float]
    ) -> None:
        """`room` is what the provider's count leaves for these entries, or 0 if it gave none."""
        new = {entry: _estimate(entry) for entry in added if entry not in self._tokens}
        known = sum(self._tokens.get(entry, 0) for entry in added)
        scale = (room - known) / sum(new.values()) if room and new else 1
        scale = scale if scales[0] < scale <= scales[1] else 1
        self._tokens |= {entry: round(tokens * scale) for entry, tokens in new.items()}

    def charge(self, prices: tuple[float, float] | None) -> None:
        self._calls += prices is not FREE
        self._is_priced &= prices is not None
        self._prices = prices or (0.0, 0.0)
        self._price_so_far += self._prices[1]

    def add(self, entry: ThreadMessage) -> int:
        fresh, repeated = self._prices
        calls, price = self.sent.get(entry, (0, fresh - repeated))
        self.sent[entry] = calls + 1 - self._calls, price + repeated - self._price_so_far
        self._held[entry] += 1
        return self._tokens[entry]

    def drop(self, entry: ThreadMessage) -> int:
        calls, price = self.sent[entry]
        self.sent[entry] = calls + self._calls, price + self._price_so_far
        self._held[entry] -= 1
        return self._tokens[entry]

    def carried(self, entry: ThreadMessage) -> tuple[int, int, float | None]:
        (calls, price), held, tokens = self.sent[entry], self._held[entry], self._tokens[entry]
        cost = tokens * (price + held * self._price_so_far) if self._is_priced else None
        return tokens, calls + held * self._calls, cost


def _part(entry: ThreadMessage) -> Part:
    return Part(entry.source, entry.tool if entry.source == "result" else "")


def _estimate(entry: ThreadMessage) -> int:
    """A long text is priced by its start."""
    text = entry.tool + entry.text if entry.source == "call" else entry.text
    sample = text[:SAMPLED_CHARACTERS]
    return round(estimate(sample) * len(text) / len(sample)) if text else 1


def _adding_up(parts: Counter[Part], counted: int) -> Counter[Part]:
    """What is left over was not recorded, unless it is no more than rounding."""
    total = parts.total()
    if not counted:
        return parts
    if counted - total > max(10, counted // 100) or not total:
        return parts + Counter({UNRECORDED: counted - total})
    scaled = Counter({part: tokens * counted // total for part, tokens in parts.items()})
    scaled[scaled.most_common(1)[0][0]] += counted - scaled.total()
    return +scaled
