"""Sorts model calls into conversations, and finds what is new in each prompt.

Nothing in a trace says which conversation a call belongs to, so its prompt has to show it.
"""

from dataclasses import dataclass, field

from midfold.traces.analysis.runs.run import Thread, ThreadMessage
from midfold.traces.analysis.tree import Node

MAX_OPEN_THREADS = 32  # the most recently used, among which a call's own is sought
PREAMBLE = ("tools", "system")
WORK = ("reply", "call", "result")


@dataclass(eq=False)
class OpenThread:
    thread: Thread
    agent: Node | None  # the span under which its last call was made
    prompt: list[ThreadMessage] = field(default_factory=list)
    reply: list[ThreadMessage] = field(default_factory=list)
    unsent: list[ThreadMessage] = field(
        default_factory=list
    )  # results of tool spans since that reply
    blank_step: int = 0  # that of an unrecorded reply, which the next prompt may show

    def extend(self, added: list[ThreadMessage]) -> tuple[int, list[ThreadMessage]]:
        """Takes a prompt of which only the news was recorded. Gives what it kept and added."""
        kept, added = len(self.prompt), [*self.reply, *added]
        self.prompt += added
        return kept, added

    def replace(self, prompt: list[ThreadMessage]) -> tuple[int, list[ThreadMessage]]:
        """As `extend`, for a prompt that was recorded whole."""
        pairs = enumerate(zip(self.prompt, prompt, strict=False))
        kept = next((at for at, (old, new) in pairs if old != new), None)
        kept = min(len(self.prompt), len(prompt)) if kept is None else kept
        known = {entry: entry for entry in self.prompt[kept:]}  # so that each text is held once
        self.prompt[kept:] = [known.get(entry, entry) for entry in prompt[kept:]]
        return kept, self.prompt[kept:]

    def news_in(self, prompt: list[ThreadMessage]) -> list[ThreadMessage]:
        """What a whole prompt has that the last had not, even if the history was rewritten."""
        old, new = _said(self.prompt), _said(prompt)
        if new[: len(old)] == old:
            return new[len(old) :]
        known = set(old)
        answered = {entry.call_id for entry in old if entry.source == "result"}
        places = [
            at
            for at, entry in enumerate(new)
            if entry.source in WORK and entry not in self.reply
            if entry in known or (entry.call_id and entry.call_id in answered - self._asked)
        ]
        rest = new[places[-1] + 1 :] if places else new
        start = next((at for at, entry in enumerate(rest) if entry not in known), len(rest))
        return rest[start:]

    @property
    def _asked(self) -> set[str]:
        return {entry.call_id for entry in self.reply}

    def likeness(self, prompt: list[ThreadMessage], agent: Node | None) -> int:
        """How sure it is that a prompt carries this conversation on. 0 if it does not."""
        old, new = set(self.prompt), set(prompt)
        shared = {entry.source for entry in old & new}
        is_same_agent = agent is self.agent
        has_reply = bool({_gist(e) for e in self.reply} & {_gist(e) for e in prompt})
        has_work = any(entry.source in WORK for entry in prompt)
        has_same_system = _system(self.prompt) == _system(prompt)
        if has_reply and (shared - set(PREAMBLE) or has_same_system):
            return 6 + is_same_agent
        if shared & set(WORK) or (has_work and has_same_system and "user" in shared):
            return 4 + is_same_agent
        if not (is_same_agent and has_same_system):
            return 0
        # A call tried again, or a history that a summary replaced.
        return prompt == self.prompt or any(entry.source in WORK for entry in self.prompt)


class Threads:
    def __init__(self) -> None:
        self.all: list[Thread] = []
        self._open: list[OpenThread] = []  # the most recently used first

    def latest(self, agent: Node | None) -> OpenThread | None:
        return next((each for each in self._open if each.agent is agent), None)

    def carried_on_by(self, prompt: list[ThreadMessage], agent: Node | None) -> OpenThread | None:
        scores = {each: each.likeness(prompt, agent) for each in self._open}
        return max(scores, key=scores.__getitem__) if any(scores.values()) else None

    def use(self, found: OpenThread | None, agent: Node | None, depth: int) -> OpenThread:
        """The thread that was found, or a new one."""
        if not found:
            found = OpenThread(Thread(depth, [], []), agent)
            self.all.append(found.thread)
        found.agent = agent
        others = [each for each in self._open if each is not found]
        # Subagents come and go, while the agent above them waits.
        if len(others) >= MAX_OPEN_THREADS:
            others.remove(max(reversed(others), key=lambda each: each.thread.depth))
        self._open = [found, *others]
        return found


def _said(prompt: list[ThreadMessage]) -> list[ThreadMessage]:
    return [entry for entry in prompt if entry.source not in PREAMBLE]


def _system(prompt: list[ThreadMessage]) -> list[ThreadMessage]:
    return [entry for entry in prompt if entry.source == "system"]


def _gist(entry: ThreadMessage) -> tuple[str, str]:
    """A call's arguments may be written one way in a reply and another in the next prompt."""
    return entry.source, (entry.call_id or entry.tool) if entry.source == "call" else entry.text
