"""Builds a run from a recording's entries, which form a tree: a rewind starts a branch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from midfold.files.problems import Unreadable
from midfold.formats.message import Call, Raw, Result
from midfold.recordings.fields import (
    MEDIA,
    message_in,
    reply_message,
    result_message,
    said,
    thinking_in,
)
from midfold.recordings.run import RecordedCall, RecordedRun, ToolCall

# Each branch and compaction reads the history again, which could otherwise take quadratic time.
MAX_ENTRIES_READ = 2_000_000


@dataclass(eq=False)
class Reply:
    """A model's reply as far as it has been read. Its lines may have results between them."""

    id: str
    start_ns: int | None
    end_ns: int | None = None
    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    tool_calls: list[ToolCall] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)  # those that the next prompt opens with
    model: str | None = None
    response_id: str | None = None
    usage: Raw = field(default_factory=dict)
    stop_reason: str | None = None
    error: str | None = None

    @property
    def message(self) -> Raw:
        text, thinking = ("\n".join(filter(str.strip, t)) for t in (self.texts, self.thoughts))
        return reply_message(text, thinking, (tool.call for tool in self.tool_calls))


@dataclass(eq=False)
class LoggedMessage:
    parent: "LoggedMessage | None" = field(repr=False)
    time_ns: int | None
    messages: list[Raw] = field(default_factory=list)
    reply: Reply | None = None  # on the entry at which it starts
    compaction: str | None = None  # With one, `messages` replace all that came before.

    def contents(self) -> list[Raw]:
        if not self.reply:
            return self.messages
        message = self.reply.message
        is_empty = not message["content"] and "tool_calls" not in message
        return [*([] if is_empty else [message]), *map(result_message, self.reply.results)]


class RecordedThread:
    """Each method adds an entry after `tip`, which a reader moves back to start a branch."""

    def __init__(self, run: RecordedRun) -> None:
        self.run = run
        self.tip = LoggedMessage(None, None)
        self.launches: dict[str, str] = {}
        self._replies: list[tuple[LoggedMessage, Reply]] = []
        self._waiting: dict[str, list[tuple[Reply, int]]] = {}  # Recordings reuse calls' ids.
        self._times: list[int] = []
        self._entries_read = 0
        self._newest = self.tip  # of those that say something

    def note(self, time_ns: int | None = None) -> LoggedMessage:
        """An entry that says nothing, such as a hook's progress."""
        self.tip = LoggedMessage(self.tip, max(time_ns or 0, self.tip.time_ns or 0) or None)
        return self.tip

    def say(self, message: Raw, time_ns: int | None) -> None:
        self._add(time_ns).messages.append(message)

    def receive(self, raw: Mapping[str, Any], time_ns: int | None, by_program: bool) -> None:
        """A message that is not the model's, in any provider's format."""
        message = message_in(raw)
        media = MEDIA if message.media_tokens else ""
        for result in message.results:
            is_error = result.is_error or raw.get("is_error") is True
            self.answer(Result(result.call_id, result.text or media, is_error), time_ns)
        if message.role != "tool":
            text = "\n".join(filter(None, (message.text, media)))
            is_marked = message.role == "user" and (by_program or not message.is_request)
            self.say(said(message.role, text, is_marked), time_ns)

    def start_reply(self, reply_id: str, start_ns: int | None = None) -> Reply:
        """A call is made as soon as its prompt is whole, unless the recording says when."""
        reply = Reply(reply_id, start_ns or self.tip.time_ns)
        entry = self._add(start_ns)
        entry.reply = reply
        self._replies.append((entry, reply))
        return reply

    def extend(self, reply: Reply, raw: Mapping[str, Any], time_ns: int | None) -> None:
        """With one message, line or item of the model's, in any provider's format."""
        message = message_in(raw)
        reply.texts.append(message.text or str(raw.get("refusal") or ""))
        reply.thoughts.append(thinking_in(raw))
        reply.end_ns = time_ns
        self._add(time_ns)
        for call in message.calls:
            self.call(reply, call, time_ns)

    def call(self, reply: Reply, call: Call, time_ns: int | None) -> None:
        waiting = self._waiting.setdefault(call.id, [])
        if waiting and waiting[0][0] is not reply:  # An earlier reply's call was never answered.
            waiting.clear()
        waiting.append((reply, len(reply.tool_calls)))
        reply.tool_calls.append(ToolCall(call, None, time_ns, None))

    def answer(self, result: Result, time_ns: int | None) -> None:
        """Parallel results may each be logged as a branch, so they are kept with their reply."""
        entry = self._add(time_ns)
        if waiting := self._waiting.get(result.call_id):
            reply, at = waiting.pop(0)
            reply.tool_calls[at] = replace(reply.tool_calls[at], result=result, end_ns=time_ns)
            if reply is self._replies[-1][1]:
                reply.results.append(result)
                return
        entry.messages.append(result_message(result))

    def compact(self, kept: list[Raw], trigger: str, time_ns: int | None) -> None:
        entry = self._add(time_ns)
        entry.messages, entry.compaction = kept, trigger

    def inherit(self) -> None:
        """The replies so far were copied from another run, which made those calls."""
        self._replies.clear()
        self._waiting.clear()

    def history(self, since: LoggedMessage | None = None) -> list[Raw]:
        """The messages on the newest branch, as if none had been compacted."""
        entries = []
        for entry in self._lineage(self._newest):
            entries.append(entry)
            if entry is since:
                break
        return [m for entry in reversed(entries) if not entry.compaction for m in entry.contents()]

    def finish(self) -> Iterator[RecordedRun]:
        """Nothing if nothing was said."""
        if not self._newest.parent:
            return
        calls, previous = [], None
        for entry, reply in self._replies:
            calls.append(_model_call(self._lineage(entry.parent), reply, previous))
            previous = reply
        trailing, continues, _ = _prompt(self._lineage(self._newest), previous)
        yield replace(
            self.run,
            messages=tuple(self.history()),
            calls=tuple(calls),
            trailing=trailing if continues or not calls else (),
            launches=self.launches,
            start_ns=min(self._times, default=None),
            end_ns=max(self._times, default=None),
        )

    def _lineage(self, entry: LoggedMessage | None) -> Iterator[LoggedMessage]:
        while entry:
            self._entries_read += 1
            if self._entries_read > MAX_ENTRIES_READ:
                raise Unreadable(f"a log whose branches add up to over {MAX_ENTRIES_READ:,} lines")
            yield entry
            entry = entry.parent

    def _add(self, time_ns: int | None) -> LoggedMessage:
        if time_ns:
            self._times.append(time_ns)
        self._newest = self.note(time_ns)
        return self._newest


def _model_call(
    lineage: Iterator[LoggedMessage], reply: Reply, previous: Reply | None
) -> RecordedCall:
    return RecordedCall(
        reply.id,
        *_prompt(lineage, previous),
        reply.message,
        tuple(reply.tool_calls),
        reply.model,
        reply.response_id,
        reply.usage,
        reply.stop_reason,
        reply.error,
        reply.start_ns,
        reply.end_ns,
    )


def _prompt(
    lineage: Iterator[LoggedMessage], previous: Reply | None
) -> tuple[tuple[Raw, ...], bool, str | None]:
    """A branch's messages, whether they follow `previous`, and any compaction just before."""
    parts, continues, compaction, is_new = [], False, None, True
    for entry in lineage:
        if previous and entry.reply is previous:
            parts.append(list(map(result_message, previous.results)))
            continues = True
            break
        parts.append(entry.contents())
        is_new = is_new and not entry.reply
        if entry.compaction:
            compaction = entry.compaction if is_new else None
            break
    return tuple(message for part in reversed(parts) for message in part), continues, compaction
