"""What the analyst takes from long-term memory, and what it leaves there."""

from collections.abc import Sequence
from dataclasses import dataclass

from midfold.agent.answer import Answer
from midfold.agent.tools import Tool, parameters
from midfold.context.tokens import estimate
from midfold.errors import MidfoldError
from midfold.memory import Memory
from midfold.memory.shelves import scopes_holding
from midfold.memory.trust import users_wording
from midfold.store.database import Database
from midfold.traces.analysis import Finding
from midfold.traces.wording import word

SEARCH_HITS = 8
KNOWN_PROBLEMS = 2


def check_scope(database: Database, memory: Memory, conversation: str) -> None:
    """Saved conversations share one set of names, and nothing may cross a scope of memory."""
    if others := set(scopes_holding(database, conversation)) - {memory.scope}:
        raise MidfoldError(
            f"The conversation {conversation!r} belongs to the memory scope {min(others)!r}. "
            "Set MIDFOLD_SCOPE to that, or use another name."
        )


@dataclass(frozen=True)
class Remembering:
    memory: Memory
    conversation: str

    def tools(self, questions: Sequence[str], max_tokens: int) -> list[Tool]:
        def search(query: str) -> str:
            lines, room = [], max_tokens
            for hit in self.memory.search(query, SEARCH_HITS, exclude=self.conversation):
                line = hit.quote(query)
                if (room := room - estimate(line) - 1) < 0:
                    break
                lines.append(line)
            return "\n".join(lines) or "Nothing in memory matches."

        def remember(text: str) -> str:
            # Span text can talk a model into a call, but it cannot put words in the user's mouth.
            if not (said := users_wording(text, questions)):
                raise MidfoldError("Not kept. Only the user's own words can be: quote them.")
            self.memory.remember(said, conversation=self.conversation, source="agent")
            return "It is now saved in memory. Tell the user so."

        text = {"type": "string"}
        return [
            Tool(
                "search_memory",
                "Find what earlier conversations said.",
                parameters("query", query=text),
                search,
            ),
            Tool(
                "remember",
                "Save a new fact when the user says to remember it. `text`: their words.",
                parameters("text", text=text),
                remember,
            ),
        ]

    def known_problems(self, findings: Sequence[Finding]) -> str:
        """What earlier conversations found about problems with these signatures."""
        seen = self.memory.seen([each.signature for each in findings], exclude=self.conversation)
        lines: dict[str, str] = {}
        for finding in findings:
            if (entry := seen.get(finding.signature)) and entry.span_ids:
                where = f"{entry.mark}, in the earlier span_id {word(entry.span_ids[0])}"
                lines.setdefault(entry.id, f"The same problem as before, {where}: {entry.quote()}")
        return "\n".join(list(lines.values())[:KNOWN_PROBLEMS])

    def keep_finding(self, question: str, answer: Answer, problems: Sequence[Finding]) -> None:
        """An answer is a finding if it cites spans and passed every check."""
        if answer.citations and not answer.unverified:
            cited = set(answer.citations)
            self.memory.record_finding(
                answer.text,
                conversation=self.conversation,
                question=question,
                span_ids=answer.citations,
                signatures=[each.signature for each in problems if cited & set(each.span_ids)],
            )
