"""A model's summary of the older messages, followed by the newest ones in full."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from midfold.errors import MidfoldError
from midfold.evals.probes import Json
from midfold.evals.strategies.base import Strategy
from midfold.evals.strategies.truncation import cut_step, newest, system_length
from midfold.evals.transcript import Transcript
from midfold.formats.message import Message, user_message
from midfold.text.tokens import estimate

if TYPE_CHECKING:
    from midfold.evals.model import CachedModel

SUMMARY_SHARE = 0.5  # Of the room that the system prompt leaves.
QUESTION_TOKENS = 64  # Held back, so that probes of one history share one summary.
HEADING = "Summary of the conversation so far:\n"
PROMPT = (
    "<conversation>\n{text}\n</conversation>\n\n"
    "Summarise the conversation above as a bulleted list of facts. Do not continue it. Begin with "
    "the user's standing instructions. Then give one short bullet for each finding, with its ids, "
    "codes and names exactly as written. Where something was corrected, give the corrected value. "
    "Use at most {words} words."
)


class SummaryStrategy(Strategy):
    """Summarises in as few calls as the window allows, since each further pass loses more."""

    model: "CachedModel"

    def __init__(self, transcript: Transcript, budget: int, model: "CachedModel") -> None:
        super().__init__(transcript, budget, model)
        messages = transcript.messages
        self.fixed = system_length(transcript, messages)
        free = max(self.room - transcript.tokens(messages[: self.fixed]), 0)
        self.length = min(int(SUMMARY_SHARE * free), model.opened.max_output)
        self.recent = free - self.length

    def fit(self, messages: list[Json]) -> list[Json]:
        return self._fit(messages, self.summarise)

    def replay(self, messages: list[Json]) -> list[Json]:
        """The cache share depends on when a summary changes and on its size, not on its words."""
        return self._fit(messages, lambda older: f"{len(older)}" + " word" * self.length)

    def older(self, messages: list[Json]) -> list[Json]:
        """Each time that the recent steps outgrow their room, the older half is summarised."""
        sizes: dict[int, int] = {}
        for span in self.transcript.steps(messages):
            if span.start >= self.fixed:
                sizes[span.start] = self.transcript.tokens(messages[span])
            reserve = 0 if span.stop == len(messages) else QUESTION_TOKENS
            if sum(sizes.values()) > self.recent - reserve:
                while len(sizes) > 1 and sum(sizes.values()) > self.recent // 2:
                    del sizes[min(sizes)]
        return messages[self.fixed : min(sizes, default=self.fixed)]

    def summarise(self, older: list[Json], **settings: Any) -> str:
        summary = ""
        for text in self._pages(older):
            earlier = f"{HEADING}{summary}\n\n" if summary else ""
            prompt = PROMPT.format(text=earlier + text, words=self.length // 2)
            request = [Message("user", prompt)]
            reply = self.model.ask(request, max_tokens=max(self.length, 1), **settings)
            if reply is None:
                raise MidfoldError(
                    "The model's window is smaller than stated. Set it with --window."
                )
            summary = reply.text
        return summary

    def _fit(self, messages: list[Json], write: Callable[[list[Json]], str]) -> list[Json]:
        if self.transcript.tokens(messages) <= self.room:
            return messages
        older = self.older(messages)
        summary = [user_message(HEADING + write(older))] if older else []
        head = messages[: self.fixed] + (
            summary and cut_step(self.transcript, summary, self.length)
        )
        recent = messages[self.fixed + len(older) :]
        return newest(self.transcript, head + recent, len(head), self.room)

    def _pages(self, older: list[Json]) -> Iterator[str]:
        room = self.model.room - self.length - estimate(PROMPT)
        page: list[str] = []
        used = 0
        for raw in older:
            if self.transcript.tokens([raw]) > room:
                [raw] = cut_step(self.transcript, [raw], room)
            size, message = self.transcript.tokens([raw]), self.transcript.read(raw)
            if page and used + size > room:
                yield "\n".join(page)
                page, used = [], 0
            page.append(f"{message.role}: {message.full_text}")
            used += size
        yield "\n".join(page)
