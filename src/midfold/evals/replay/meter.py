"""Sends a recording's requests through a strategy, and scores each view."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from statistics import fmean

from midfold.errors import BudgetTooSmall
from midfold.evals.matching import Plain, flat, mentions
from midfold.evals.probes import Json
from midfold.evals.replay.fidelity import RecordedCalls
from midfold.evals.replay.figures import Replay
from midfold.evals.replay.needs import Needs, Pieces
from midfold.evals.strategies.base import Strategy
from midfold.evals.transcript import plain_text, shared_start

# Of the price of an input token, as Anthropic charges for its five-minute cache.
CACHE_READ, CACHE_WRITE = 0.1, 1.25

_flat = lru_cache(maxsize=4_096)(flat)


class Meter:
    """Adds one conversation to `replay`. Give it each request in `needs`, in order."""

    def __init__(self, strategy: Strategy, needs: Mapping[int, Needs], replay: Replay) -> None:
        self.needs = needs
        self._strategy, self._replay = strategy, replay
        self._transcript = transcript = strategy.transcript
        self._calls = RecordedCalls(transcript)
        sizes = (transcript.tokens([raw]) for raw in transcript.messages)
        self._history_tokens = list(accumulate(sizes, initial=transcript.overhead()))
        self._overhead = transcript.overhead(strategy.tools)
        self._previous: list[Json] | None = None
        self._previous_history = 0

    def send(self, loaded: int) -> list[Json]:
        history = self._transcript.messages[:loaded]
        try:
            view = self._strategy.fit(history)
        except BudgetTooSmall:
            view = history  # So that a refusal to fit is no saving.
        tokens = self._overhead + self._transcript.tokens(view)
        self._charge(view, tokens, self._history_tokens[loaded])
        if self._history_tokens[loaded] > self._strategy.budget:
            is_unsendable = tokens > self._strategy.budget or bool(self._transcript.unpaired(view))
            self._replay.add("unsendable", is_unsendable)
            self._score([] if is_unsendable else view, self.needs[loaded])
        return view

    def _charge(self, view: list[Json], tokens: int, history_tokens: int) -> None:
        cached = 0
        if self._previous is not None:
            cached = self._overhead + self._transcript.tokens(shared_start(view, self._previous))
        everything = _price(history_tokens, self._previous_history)
        self._replay.add("price", _price(tokens, cached), everything)
        self._previous, self._previous_history = view, history_tokens

    def _score(self, view: Sequence[Json], needs: Needs) -> None:
        add, read = self._replay.add, [self._transcript.read(raw) for raw in view]
        add("altered", any(self._calls.is_altered(call) for m in read for call in m.calls))
        texts = (_flat(plain_text(message)) for message in read)
        shown = Plain(" ".join([_flat(self._transcript.system), *texts]))
        for sentences in needs.said:
            add("words", _share_shown(sentences, shown))
        for lines in needs.passages:
            add("edits", all(line in shown for line in lines))
        if needs.values:  # Each reply counts once, or one long file would outweigh a run.
            add("values", fmean(mentions(shown, value) for value in needs.values))


def _share_shown(sentences: Pieces, shown: str) -> float:
    kept = (sentence for sentence in sentences if sentence in shown)
    return sum(map(len, kept)) / sum(map(len, sentences))


def _price(tokens: int, cached: int) -> float:
    return CACHE_READ * cached + CACHE_WRITE * (tokens - cached)
