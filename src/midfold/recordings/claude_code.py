"""Claude Code's session logs, its subagents' logs, and its `stream-json` output."""

import re
from collections.abc import Iterator

from midfold.files.problems import Record
from midfold.formats.content import as_text, parts_of, read_content
from midfold.recordings.fields import reply_message, said, time_in
from midfold.recordings.run import RecordedRun
from midfold.recordings.thread import LoggedMessage, RecordedThread, Reply

_BOOKKEEPING = ("file-history-snapshot", "queue-operation", "custom-title", "last-prompt")
# The program writes these in the user's role, with no field to say so.
_BY_PROGRAM = re.compile(
    r"\s*(?:<(?:task-notification|local-command-\w+|bash-std\w+|ide_\w+)>|\[Request interrupted)"
)


class ClaudeCode:
    def __init__(self) -> None:
        self._threads: dict[tuple[str, str | None], RecordedThread] = {}
        self._entries: dict[str, tuple[RecordedThread, LoggedMessage]] = {}
        self._replies: dict[tuple[RecordedThread, str], Reply] = {}
        self._trigger = "auto"

    def matches(self, record: Record) -> bool:
        if "type" not in record:
            return False
        has_session = "sessionId" in record or "session_id" in record
        is_entry = has_session and "uuid" in record
        is_note = record["type"] in _BOOKKEEPING or "leafUuid" in record
        return is_entry or is_note or (has_session and (bool(self._threads) or len(record) <= 4))

    def read(self, record: Record) -> None:
        if "uuid" not in record or record["uuid"] in self._entries:  # Resuming repeats lines.
            return
        thread, time_ns = self._thread_of(record), time_in(record.get("timestamp"))
        try:
            if record["type"] == "assistant":
                self._assistant(thread, record, time_ns)
            elif record["type"] == "user":
                self._user(thread, record, time_ns)
            else:
                self._other(thread, record, time_ns)
        finally:
            self._entries[record["uuid"]] = thread, thread.tip

    def finish(self) -> Iterator[RecordedRun]:
        for thread in self._threads.values():
            yield from thread.finish()

    def _thread_of(self, record: Record) -> RecordedThread:
        """With its tip at the line's parent. A parent that is not logged is the line before."""
        session = as_text(record.get("sessionId") or record["session_id"])
        parent_id = record.get("parentUuid") or record.get("logicalParentUuid")
        owner, parent = self._entries.get(parent_id or "", (None, None))
        agent = record.get("parent_tool_use_id")
        if record.get("isSidechain"):  # Early versions log these among the main lines, unnamed.
            agent = record.get("agentId") or (owner and owner.run.agent) or record["uuid"]
        if (session, agent) not in self._threads:
            self._threads[session, agent] = RecordedThread(_run(record, session, agent))
        thread = self._threads[session, agent]
        if owner and parent and owner.run.agent == agent:
            thread.tip = parent
        elif record.get("parentUuid", "") is None and record["type"] == "user":
            thread.tip = LoggedMessage(None, None)  # The first message was rewritten.
        return thread

    def _assistant(self, thread: RecordedThread, record: Record, time_ns: int | None) -> None:
        """Each block of a reply has a line, which repeats the usage as far as it was known."""
        message, is_failure = record["message"], record.get("isApiErrorMessage")
        if message.get("model") == "<synthetic>" and not is_failure:
            thread.say(reply_message(read_content(message["content"])[0], "", ()), time_ns)
            return
        key = thread, as_text(message.get("id") or record["uuid"])
        if key not in self._replies:
            self._replies[key] = thread.start_reply(key[1])
        reply = self._replies[key]
        if is_failure:
            reply.error = read_content(message["content"])[0] or "API error"
            thread.extend(reply, said("assistant", ""), time_ns)
            return
        thread.extend(reply, {"role": "assistant", **message}, time_ns)
        reply.model, reply.response_id = message.get("model"), message.get("id")
        reply.stop_reason = message.get("stop_reason") or reply.stop_reason
        usage = message.get("usage") or {}
        if int(usage.get("output_tokens") or 0) >= int(reply.usage.get("output_tokens") or 0):
            reply.usage = usage | ({"cost": record["costUSD"]} if "costUSD" in record else {})

    def _user(self, thread: RecordedThread, record: Record, time_ns: int | None) -> None:
        message = record["message"]
        parts = parts_of(message["content"])
        texts = [as_text(part.get("text")) for part in parts if part["type"] == "text"]
        if record.get("isCompactSummary"):
            thread.compact([said("user", "\n".join(texts), True)], self._trigger, time_ns)
            return
        if record.get("isMeta") and thread.run.agent:  # These may be copies, from long before.
            time_ns = None
        by_program = bool(record.get("isMeta")) or all(map(_BY_PROGRAM.match, texts or [""]))
        thread.receive({"role": "user", **message}, time_ns, by_program)
        outcome = record.get("toolUseResult")
        if isinstance(outcome, dict) and "agentId" in outcome and parts:
            thread.launches.setdefault(outcome["agentId"], as_text(parts[0].get("tool_use_id")))

    def _other(self, thread: RecordedThread, record: Record, time_ns: int | None) -> None:
        progress, attachment = record.get("data") or {}, record.get("attachment") or {}
        if record.get("subtype") == "compact_boundary":
            self._trigger = (record.get("compactMetadata") or {}).get("trigger") or "auto"
        elif progress.get("type") == "agent_progress" and "agentId" in progress:
            thread.launches.setdefault(progress["agentId"], record["parentToolUseID"])
        if attachment.get("type") == "queued_command":  # typed while the agent was working
            text = read_content(attachment.get("prompt"))[0]
            thread.say(said("user", text, bool(_BY_PROGRAM.match(text))), time_ns)
        else:
            thread.note(time_ns)


def _run(record: Record, session: str, agent: str | None) -> RecordedRun:
    name = "subagent" if agent else "Claude Code session"
    name = "compaction" if agent and agent.startswith("acompact-") else name
    details = {key: record[key] for key in ("cwd", "gitBranch", "version") if record.get(key)}
    return RecordedRun(session, name, "claude-code", agent, session, details=details)
