"""A run of an agent, as values: its steps in order, and the prompts that its model was sent."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from midfold.traces.analysis.tree import Node
from midfold.traces.analysis.usage import ModelCall

Source = Literal["tools", "system", "user", "program", "reply", "call", "result"]
StepKind = Literal["system", "user", "program", "reply", "tool", "error", "pause", "compaction"]


class ThreadMessage(NamedTuple):
    """A piece of a prompt. `program` is text that a program sent in the user's role."""

    source: Source
    text: str
    tool: str = ""  # of a call or a result
    call_id: str = ""
    is_error: bool = False  # a result that is marked as one


@dataclass(frozen=True)
class RunStep:
    number: int  # from 1
    kind: StepKind
    node: Node  # its own span, or else the model call whose prompt or reply shows it
    depth: int  # 0 for the main agent, 1 for its subagents
    text: str | None  # the words, or a tool's result; None if they were not recorded
    tool: str = ""
    arguments: str = ""
    call_id: str = ""
    failure: str | None = None  # the line that says what went wrong
    is_cut_off: bool = False  # a reply that reached its limit of tokens
    recovered_at: int | None = None  # the step at which a call like this failed one succeeded

    @property
    def went_wrong(self) -> bool:
        return self.failure is not None or self.is_cut_off


@dataclass(frozen=True)
class Prompt:
    """What one model call was sent, as a change to the prompt before it."""

    node: Node
    usage: ModelCall | None
    step: int  # the number of the first step that the call gave rise to
    kept: int  # how many of the previous prompt's first entries it begins with
    added: tuple[ThreadMessage, ...]
    reply: tuple[ThreadMessage, ...]
    is_compacted: bool  # The recording says so.


@dataclass(frozen=True)
class Thread:
    """One conversation with a model. Each subagent has its own."""

    depth: int
    prompts: list[Prompt]
    history: list[ThreadMessage]  # all that was said, once, whatever later left the prompt

    @property
    def size(self) -> tuple[int, int]:
        """For ranking: the largest count of input tokens, and then the characters said."""
        counts = (prompt.usage.input_tokens for prompt in self.prompts if prompt.usage)
        return max(counts, default=0), sum(len(entry.text) for entry in self.history)

    def replay(self) -> Iterator[tuple[Prompt, list[ThreadMessage]]]:
        """Each prompt, and the entries of the one before it that followed those which it kept."""
        entries: list[ThreadMessage] = []
        for prompt in self.prompts:
            yield prompt, entries[prompt.kept :]
            entries[prompt.kept :] = prompt.added


@dataclass(frozen=True)
class Run:
    """One trace, or the traces of a session."""

    id: str
    trace_ids: list[str]
    steps: list[RunStep]
    threads: list[Thread]
    calls: list[ModelCall]
    result_steps: dict[
        ThreadMessage, int
    ]  # the number of the step that gave each result in a prompt
    outcome: float | None  # its recorded reward or score; higher is better

    @property
    def main_thread(self) -> Thread | None:
        """Of those that are no subagent's, the one with most calls."""
        recorded = (thread for thread in self.threads if thread.history)
        return max(
            recorded, key=lambda each: (-each.depth, len(each.prompts), each.size), default=None
        )
