"""Codex's rollout files: Responses items, with each reply's usage in an event of its own."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from midfold.files.problems import Record
from midfold.formats.content import as_json, as_text, read_content
from midfold.formats.message import Call, Raw, Result
from midfold.recordings.fields import MEDIA, message_in, said, time_in
from midfold.recordings.run import RecordedRun
from midfold.recordings.thread import LoggedMessage, RecordedThread, Reply

_KINDS = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
# The program writes these in the user's role, with no field to say so.
_BY_PROGRAM = re.compile(
    r"\s*(?:# AGENTS\.md instructions|<(?:environment_context|user_instructions|turn_aborted"
    r"|user_shell_command|subagent_notification|skill)>)"
)
# A command's status stands above its output, or in early versions after it, in JSON.
_EXIT_CODE = re.compile(
    r"\A(?:(?!Output:).*\n){0,4}?(?:Exit code:|Process exited with code) (-?\d+)$"
    r'|"metadata": ?\{"exit_code": ?(-?\d+)[^{}]*\}\}\Z',
    re.MULTILINE,
)
# A fork opens with a copy of its source's lines, dated anew in one burst. A real reply is slower.
_BURST_NS = 500_000_000
_SPAWNED = re.compile(r'\{"agent_id": ?"([^"]+)"')


class Codex:
    def __init__(self) -> None:
        self._rollouts: list[_Rollout] = []

    def matches(self, record: Record) -> bool:
        is_known = record.get("type") in _KINDS or bool(self._rollouts and "type" in record)
        return is_known and isinstance(record.get("payload"), dict)

    def read(self, record: Record) -> None:
        kind, payload, time_ns = record["type"], record["payload"], time_in(record.get("timestamp"))
        if kind != "session_meta":
            if not self._rollouts:
                raise KeyError("session_meta")
            self._rollouts[-1].read(kind, payload, time_ns)
        elif not (self._rollouts and self._rollouts[-1].owns_header(payload["id"], time_ns)):
            self._rollouts.append(_Rollout(payload, time_ns))

    def finish(self) -> Iterator[RecordedRun]:
        for rollout in self._rollouts:
            yield from rollout.thread.finish()


class _Rollout:
    def __init__(self, meta: Record, time_ns: int | None) -> None:
        self.thread = RecordedThread(_run(meta))
        self._id = meta["id"]
        self._is_fork = bool(meta.get("forked_from_id"))
        self._burst_ns = time_ns  # of the last line, until the first pause
        instructions = meta.get("base_instructions") or {}
        self._system = [said("system", instructions["text"])] if instructions.get("text") else []
        for message in self._system:
            self.thread.say(message, time_ns)
        self._model: str | None = None
        self._reply: Reply | None = None  # the one that is still being logged
        self._replies = 0
        self._total: Record = {}
        self._is_metered = False
        self._turns: list[LoggedMessage] = []  # the entry before each request

    def owns_header(self, session: str, time_ns: int | None) -> bool:
        """Whether a header is its own again, or that of a source whose lines it copies."""
        is_copied = self._is_in_burst(time_ns) and bool(self._is_fork or self.thread.run.agent)
        self._is_fork |= is_copied
        return session == self._id or is_copied

    def read(self, kind: str, payload: Record, time_ns: int | None) -> None:
        if self._burst_ns and not self._is_in_burst(time_ns):
            self._burst_ns, self._reply = None, None if self._is_fork else self._reply
        self._line(kind, payload, time_ns)
        if self._burst_ns:
            self._burst_ns = time_ns
            if self._is_fork:
                self.thread.inherit()

    def _is_in_burst(self, time_ns: int | None) -> bool:
        return bool(self._burst_ns and time_ns and 0 <= time_ns - self._burst_ns < _BURST_NS)

    def _line(self, kind: str, payload: Record, time_ns: int | None) -> None:
        if kind == "response_item":
            self._item(payload, time_ns)
        elif kind == "turn_context":
            self._model = payload.get("model")
        elif kind == "compacted":
            self._reply = None
            self.thread.compact(self._system + self._kept(payload), "compaction", time_ns)
        elif payload.get("type") == "token_count":
            self._is_metered = True
            self._usage(payload.get("info") or {}, time_ns)
        elif payload.get("type") == "thread_rolled_back":
            for _ in range(min(payload["num_turns"], len(self._turns))):
                self.thread.tip = self._turns.pop()

    def _item(self, item: Record, time_ns: int | None) -> None:
        kind = item["type"]
        if kind.endswith("_output"):
            self._output(item, time_ns)
        elif kind == "message" and item["role"] != "assistant":
            by_program = bool(_BY_PROGRAM.match(message_in(item).text))
            if item["role"] == "user" and not by_program:
                self._turns.append(self.thread.tip)
            self._reply = None
            self.thread.receive(item, time_ns, by_program)
        elif kind in ("message", "reasoning") or kind.endswith("_call"):
            # Parallel calls may be logged each with its output. Only usage then ends a reply.
            is_parallel = kind.endswith("_call") and self._is_metered
            if not self._reply or (self._reply.results and not is_parallel):
                self._reply = self._start_reply()
            self.thread.extend(self._reply, item, time_ns)
            if kind in ("local_shell_call", "tool_search_call"):
                arguments = as_json(item.get("action") or item.get("arguments"))
                call = Call(as_text(item.get("call_id")), kind.removesuffix("_call"), arguments)
                self.thread.call(self._reply, call, time_ns)

    def _output(self, item: Record, time_ns: int | None) -> None:
        call_id = as_text(item.get("call_id"))
        text, media, _ = read_content(item.get("output", item.get("tools")))
        status = _EXIT_CODE.search(text)
        is_error = bool(status and int(status[1] or status[2]))
        self.thread.answer(Result(call_id, text or (MEDIA if media else ""), is_error), time_ns)
        if spawned := _SPAWNED.match(text):
            self.thread.launches.setdefault(spawned[1], call_id)

    def _usage(self, info: Record, time_ns: int | None) -> None:
        """It follows its reply, or in early versions comes first, and is repeated unchanged."""
        total = info.get("total_token_usage")
        if not total or total == self._total:
            return
        growth = {key: value - self._total.get(key, 0) for key, value in total.items()}
        usage, self._total = info.get("last_token_usage") or growth, total
        if not usage.get("input_tokens"):  # an estimate, made after a compaction or an overflow
            return
        if self._reply and not self._reply.usage:
            self._reply.usage, self._reply = usage, None
        else:
            self._reply = self._start_reply()
            self._reply.usage, self._reply.end_ns = usage, time_ns

    def _start_reply(self) -> Reply:
        self._replies += 1
        reply = self.thread.start_reply(str(self._replies))
        reply.model = self._model
        return reply

    def _kept(self, compacted: Record) -> list[Raw]:
        """Where the new history is not logged, it is the user's requests and the summary."""
        summary = compacted.get("message") or "[encrypted summary]"
        if (items := compacted.get("replacement_history")) is None:
            requests = [m for m in self.thread.history() if m == said("user", m["content"])]
            return [*requests, said("user", summary, True)]
        kept = []
        for item in items:
            if "compaction" in item.get("type", ""):
                kept.append(said("user", summary, True))
            elif item.get("type") == "message":
                message = message_in(item)
                by_program = message.text == summary or bool(_BY_PROGRAM.match(message.text))
                kept.append(said(message.role, message.text, by_program))
        return kept


def _run(meta: Record) -> RecordedRun:
    session = as_text(meta["id"])
    details = {key: meta[key] for key in ("cwd", "cli_version", "git") if meta.get(key)}
    run = RecordedRun(session, "Codex session", "codex", session=session, details=details)
    spawn: Any = meta.get("source")
    for key in ("subagent", "thread_spawn"):
        spawn = spawn.get(key) if isinstance(spawn, dict) else None
    if not spawn:
        return run
    root = meta.get("session_id")
    root = as_text(spawn["parent_thread_id"] if root in (None, session) else root)
    return replace(run, id=root, session=root, name="subagent", agent=session)
