"""pi's session files: a list of entries in version 1, and a tree of them since."""

from collections.abc import Iterator

from midfold.files.problems import Record
from midfold.formats.content import as_json, as_text, parts_of, read_content
from midfold.formats.message import Call, Result
from midfold.recordings.fields import MEDIA, said, time_in
from midfold.recordings.run import RecordedRun
from midfold.recordings.thread import LoggedMessage, RecordedThread


class Pi:
    def __init__(self) -> None:
        self._threads: list[RecordedThread] = []
        # By id: the tip before the entry, and after it.
        self._entries: dict[object, tuple[LoggedMessage, LoggedMessage]] = {}

    def matches(self, record: Record) -> bool:
        is_header = record.get("type") == "session" and "id" in record and "cwd" in record
        return is_header or (bool(self._threads) and "type" in record and "timestamp" in record)

    def read(self, record: Record) -> None:
        if record["type"] == "session":
            session, details = as_text(record["id"]), {"cwd": record["cwd"]}
            run = RecordedRun(session, "pi session", "pi", session=session, details=details)
            self._threads.append(RecordedThread(run))
            self._entries = {}
            return
        thread = self._threads[-1]
        if record.get("parentId") in self._entries:
            thread.tip = self._entries[record["parentId"]][1]
        elif record.get("parentId", "") is None:
            thread.tip = LoggedMessage(None, None)
        key, before = record.get("id", len(self._entries) + 1), thread.note()
        try:
            self._entry(thread, record, str(key), time_in(record["timestamp"]))
        finally:
            self._entries[key] = before, thread.tip

    def finish(self) -> Iterator[RecordedRun]:
        for thread in self._threads:
            yield from thread.finish()

    def _entry(self, thread: RecordedThread, record: Record, key: str, time_ns: int | None) -> None:
        if record["type"] == "message":
            _message(thread, record["message"], key, time_ns)
        elif record["type"] == "compaction":
            first = self._entries.get(
                record.get("firstKeptEntryId", record.get("firstKeptEntryIndex"))
            )
            kept = thread.history(since=first[0]) if first else []
            thread.compact([said("user", record["summary"], True), *kept], "compaction", time_ns)
        elif record["type"] in ("branch_summary", "custom_message"):
            text = read_content(record.get("summary") or record.get("content"))[0]
            thread.say(said("user", text, True), time_ns)


def _message(thread: RecordedThread, message: Record, key: str, time_ns: int | None) -> None:
    role = message["role"]
    if role == "assistant":
        _reply(thread, message, key, time_ns)
    elif role == "toolResult":
        text, media, _ = read_content(message.get("content"))
        text = text or (MEDIA if media else "")
        thread.answer(Result(message["toolCallId"], text, bool(message.get("isError"))), time_ns)
    elif role != "bashExecution":
        thread.receive({"role": "user", "content": message.get("content")}, time_ns, role != "user")
    elif not message.get("excludeFromContext"):  # The user ran a command, and the model sees it.
        thread.say(said("user", f"$ {message['command']}\n{message['output']}", True), time_ns)


def _reply(thread: RecordedThread, message: Record, key: str, time_ns: int | None) -> None:
    """The message has the time of the request, and its entry that of the reply's end."""
    parts = parts_of(message["content"])
    reply = thread.start_reply(key, time_in(message.get("timestamp")))
    words = [part for part in parts if part["type"] != "toolCall"]
    thread.extend(reply, {"role": "assistant", "content": words}, time_ns)
    for part in parts:
        if part["type"] == "toolCall":
            call = Call(part["id"], part["name"], as_json(part.get("arguments") or {}))
            thread.call(reply, call, time_ns)
    reply.model, reply.stop_reason = message.get("model"), message.get("stopReason")
    reply.response_id = message.get("responseId")
    usage = message.get("usage") or {}
    reply.usage = usage if usage.get("input") or usage.get("output") else {}  # Zeros are unknown.
    if reply.stop_reason == "error":
        reply.error = message.get("errorMessage") or "error"
