"""What the analyst takes from long-term memory, and what it leaves there."""

from collections.abc import Sequence
from dataclasses import dataclass

from midfold.analyst.answer import Answer
from midfold.analyst.briefing import KNOWN_PROBLEMS, Briefing
from midfold.analyst.tools import Tool
from midfold.context.core.log import Mask
from midfold.errors import MidfoldError
from midfold.memory import Memory
from midfold.memory.trust import users_wording
from midfold.text.lines import take
from midfold.traces.analysis import Finding
from midfold.traces.wording import word

SEARCH_HITS = 8
MAX_KNOWN_PROBLEMS = 2
MIN_MESSAGE = 16  # characters. A shorter one, such as "timeout", may stand in any answer.


@dataclass(frozen=True)
class ConversationMemory:
    memory: Memory
    conversation: str
    mask: Mask | None

    def tools(self, questions: Sequence[str], max_tokens: int) -> list[Tool]:
        def search(query: str) -> str:
            hits = self.memory.search(query, SEARCH_HITS, exclude=self.conversation)
            lines = take((hit.quote(query, self.mask) for hit in hits), max_tokens)
            return "\n".join(lines) or "Nothing in memory matches."

        def remember(text: str) -> str:
            # Span text can talk a model into a call, but it cannot put words in the user's mouth.
            if not (said := users_wording(text, questions)):
                raise MidfoldError("Not kept. Only the user's own words can be: quote them.")
            self.memory.remember(said, conversation=self.conversation, source="agent")
            return "It is now saved in memory. Tell the user so."

        when = "Save a new fact when the user says to remember it. `text`: their words."
        return [
            Tool("search_memory", "Find what earlier conversations said.", search),
            Tool("remember", when, remember),
        ]

    def known_problems(self, findings: Sequence[Finding]) -> Briefing:
        """What earlier conversations found about problems with these signatures."""
        seen = self.memory.seen([each.signature for each in findings], exclude=self.conversation)
        lines: dict[str, str] = {}
        for finding in findings:
            if (entry := seen.get(finding.signature)) and entry.span_ids:
                where = f"{entry.mark}, in the earlier span_id {word(entry.span_ids[0])}"
                quoted = entry.quote(mask=self.mask)
                lines.setdefault(entry.id, f"The same problem as before, {where}: {quoted}")
        return Briefing(KNOWN_PROBLEMS, tuple(lines.values())[:MAX_KNOWN_PROBLEMS])

    def keep_finding(self, question: str, answer: Answer, problems: Sequence[Finding]) -> None:
        """An answer is a finding if it is whole, passed every check, and points to spans.

        One that cites none may still quote an error's message, as a small model often does.
        """
        telling = (each for each in problems if len(each.message) >= MIN_MESSAGE)
        quoted = tuple(each.span_ids[0] for each in telling if each.message in answer.text)
        span_ids = answer.citations or quoted
        if span_ids and not (answer.unverified or answer.cut_off):
            cited = set(span_ids)
            self.memory.record_finding(
                answer.text,
                conversation=self.conversation,
                question=question,
                span_ids=span_ids,
                signatures=[each.signature for each in problems if cited & set(each.span_ids)],
            )
