"""Plain recordings: OpenAI, Responses or Anthropic messages, with whatever was noted of the run."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from midfold.files.problems import Record, Unreadable, explain
from midfold.formats import detect_format, get_format
from midfold.formats.content import as_text, read_content
from midfold.recordings.fields import message_in, said, time_in
from midfold.recordings.run import RecordedRun, stable_id
from midfold.recordings.thread import RecordedThread

_MESSAGES = ("messages", "input", "conversation", "history", "trajectory", "traj")
_NAMES = ("id", "name", "instance_id", "task_id")
_SESSIONS = ("session_id", "conversation_id", "thread_id")
_OUTCOMES = ("reward", "score", "success", "resolved", "passed", "correct", "outcome")
_OUTCOME_HOLDERS = ("reward_info", "info", "metadata")
_VERDICTS = {
    **dict.fromkeys(("success", "pass", "passed", "resolved", "correct", "true"), 1.0),
    **dict.fromkeys(("failure", "fail", "failed", "unresolved", "incorrect", "false"), 0.0),
}
_NUMBER = re.compile(r"-?\d{1,30}(?:\.\d+)?(?:e-\d+)?")
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


def is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if "role" in value:
        return value["role"] in _ROLES and ("content" in value or "tool_calls" in value)
    kind = str(value.get("type"))
    is_reasoning = kind == "reasoning" and "summary" in value
    return is_reasoning or (kind.endswith(("_call", "_call_output")) and "trace_id" not in value)


def messages_of(record: Record) -> list[Any] | None:
    key = _messages_key(record)
    return record[key] if key else None


class Chats:
    def __init__(self) -> None:
        self._loose: list[Record] = []  # A file may hold one message a line.
        self._last_replies: dict[str, str] = {}  # of each run so far

    def matches(self, record: Record) -> bool:
        return is_message(record) or _messages_key(record) is not None

    def read(self, record: Record) -> Iterator[RecordedRun]:
        if key := _messages_key(record):
            yield from self._run(record, key)
        else:
            message_in(record)  # A fault is told at its own line.
            self._loose.append(record)

    def finish(self) -> Iterator[RecordedRun]:
        if self._loose:
            yield from self._run({"messages": self._loose}, "messages")

    def _run(self, record: Record, key: str) -> Iterator[RecordedRun]:
        details = {name: value for name, value in record.items() if name != key}
        messages = [*_system(details), *record[key], *_answer(details)]
        tools = details.pop("tools") if isinstance(details.get("tools"), list) else ()
        name, session = _first(details, _NAMES), _first(details, _SESSIONS)
        thread = RecordedThread(RecordedRun("", name or "conversation", session=session or name))
        _add_messages(thread, messages, as_text(details.get("model")) or None)
        for run in thread.finish():
            run = replace(run, tools=tuple(tools), outcome=_outcome(details), details=details)
            yield replace(run, id=self._id_of(run))

    def _id_of(self, run: RecordedRun) -> str:
        """Trials share their task's id, so a run is known by its content: by its opening while it
        may still grow, and by all of it once it is scored or has parted from another."""
        replies = [call.id for call in run.calls] or [stable_id(run.messages)]
        opening = stable_id(run.name, run.session, replies[0])
        if run.outcome is None and self._last_replies.get(opening, replies[0]) in replies:
            self._last_replies[opening] = replies[-1]
            return opening
        noted = {key: value for key, value in run.details.items() if key not in _OUTCOMES}
        return stable_id(json.dumps(noted, sort_keys=True), run.outcome, replies[-1], run.trailing)


def _add_messages(thread: RecordedThread, messages: list[Any], model: str | None) -> None:
    records = [message for message in messages if isinstance(message, dict)]
    splits_replies = get_format(detect_format(records)).splits_replies
    times = [time_in(message.get("timestamp")) for message in records]
    has_clock = all(
        time or raw.get("role") == "system" for raw, time in zip(records, times, strict=True)
    )
    history, reply = "", None  # A reply's id is a digest of the history that it ends.
    for number, raw in enumerate(messages, start=1):
        try:
            message = message_in(raw)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = error if isinstance(error, ValueError) else explain(error)
            raise Unreadable(f"a chat whose message {number} is bad: {cause}") from None
        history = stable_id(history, message.role, message.full_text)
        time_ns = times[number - 1] if has_clock else None
        if message.role != "assistant":
            thread.receive(raw, time_ns, by_program=False)
            reply = None
            continue
        if not (reply and splits_replies):
            reply = thread.start_reply(history)
        thread.extend(reply, raw, time_ns)
        reply.model = as_text(raw.get("model")) or model
        reply.usage = raw["usage"] if isinstance(raw.get("usage"), dict) else reply.usage
        reply.stop_reason = as_text(raw.get("finish_reason") or raw.get("stop_reason")) or None


def _messages_key(record: Record) -> str | None:
    lists = (key for key in _MESSAGES if isinstance(record.get(key), list))
    return next((key for key in lists if any(map(is_message, record[key]))), None)


def _system(details: Record) -> list[Record]:
    text = read_content(details.pop("system", None) or details.pop("instructions", None))[0]
    return [said("system", text)] if text else []


def _answer(details: Record) -> list[Record]:
    """A request may be logged with its reply, which then has the usage."""
    response = details["response"] if isinstance(details.get("response"), dict) else details
    output, choices = response.get("output"), response.get("choices")
    if isinstance(choices, list) and choices and is_message(choices[0].get("message")):
        output = [choices[0]["message"] | {"finish_reason": choices[0].get("finish_reason")}]
    elif is_message(response):
        output = [response]
    if not (isinstance(output, list) and output and all(map(is_message, output))):
        return []
    noted = {key: response[key] for key in ("usage", "model") if key in response}
    for key in ("response", "output", "choices"):
        details.pop(key, None)
    return [*output[:-1], output[-1] | noted]


def _first(details: Record, keys: tuple[str, ...]) -> str | None:
    return next(
        (str(details[key]) for key in keys if isinstance(details.get(key), str | int)), None
    )


def _outcome(details: Record) -> float | None:
    for holder in (details, *map(details.get, _OUTCOME_HOLDERS)):
        for value in map(holder.get, _OUTCOMES) if isinstance(holder, dict) else ():
            word = str(value).lower()
            if word in _VERDICTS or _NUMBER.fullmatch(word):
                return _VERDICTS[word] if word in _VERDICTS else float(word)
    return None
