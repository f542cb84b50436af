"""A run of an agent, whichever program recorded it. Its messages are OpenAI chat messages."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from midfold.formats.message import Call, Raw, Result


@dataclass(frozen=True)
class ToolCall:
    call: Call
    result: Result | None
    start_ns: int | None  # Every time is None in a recording with no clock.
    end_ns: int | None


@dataclass(frozen=True)
class RecordedCall:
    id: str
    # If it `continues`, its prompt is the previous call's, that call's reply, and `added`.
    # Otherwise `added` is the whole prompt: at the start, on a branch, and after a compaction.
    added: tuple[Raw, ...]
    continues: bool
    compaction: str | None  # what set off the compaction just before it, if there was one
    reply: Raw
    tool_calls: tuple[ToolCall, ...]
    model: str | None
    response_id: str | None  # the provider's
    usage: Raw  # as the provider reported it
    stop_reason: str | None
    error: str | None
    start_ns: int | None
    end_ns: int | None


@dataclass(frozen=True)
class RecordedRun:
    """One thread of a session: the main one, or a subagent's."""

    id: str  # the session's, which its subagents share
    name: str
    program: str | None = None
    agent: str | None = None  # a subagent's id
    session: str | None = None  # what the recording calls its session
    messages: tuple[Raw, ...] = ()  # the newest branch, with all that compactions took out
    calls: tuple[RecordedCall, ...] = ()  # on every branch, in the order made
    trailing: tuple[Raw, ...] = ()  # what follows the last reply
    tools: tuple[Raw, ...] = ()  # schemas
    launches: Mapping[str, str] = field(default_factory=dict)  # a subagent's id: its tool call's
    outcome: float | None = None
    details: Mapping[str, Any] = field(default_factory=dict)  # the recording's other fields
    start_ns: int | None = None
    end_ns: int | None = None


def stable_id(*parts: object) -> str:
    """32 hex digits that depend on the parts alone."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
