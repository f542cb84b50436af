"""Reads a message part by part, and rewrites it in the same order."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from midfold.formats import server_tools
from midfold.formats.content import TEXT_PARTS, as_json, as_text, parts_of, text_in
from midfold.formats.media import MEDIA_PARTS, Media, encrypted_tokens, measure
from midfold.formats.message import Call, Edit, Message, Raw, Result, Role, State
from midfold.formats.origin import origin_of
from midfold.formats.server_tools import Part

PARTED = "[A server tool's call or result was left out here.]"


@dataclass
class PartReader:
    """Gathers what a message holds. A part of a type that it does not know is opaque."""

    texts: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    media: list[Media] = field(default_factory=list)
    callers: list[str] = field(default_factory=list)
    opaque: str = ""
    sealed_tokens: int = 0
    summary: str = ""
    state: State | None = None
    has_citations: bool = False

    def message(self, raw: Part, role: Role) -> Message:
        text = "\n".join(self.texts)
        state = self.state
        if role == "system" and not state:
            state = _state_of(raw, text)
        return Message(
            role,
            text,
            tuple(self.calls),
            tuple(self.results),
            tuple(self.media),
            self.opaque,
            origin_of(raw, role, text),
            self.sealed_tokens,
            self.summary,
            state,
            tuple(self.callers),
            self.has_citations,
        )

    def add_content(self, content: Any, role: Role) -> None:
        for part in parts_of(content):
            if not (role == "assistant" and self.add_server_part(_unwrapped(part))):
                self._add_plain(part, self.texts)

    def text_of(self, content: Any) -> str:
        """The text of a client tool's result. Its media counts towards the message."""
        texts: list[str] = []
        for part in parts_of(content):
            self._add_plain(part, texts)
        return "\n".join(texts)

    def add_caller(self, part: Part) -> None:
        if caller := server_tools.caller_of(part):
            self.callers.append(caller)

    def add_server_part(self, part: Part) -> bool:
        """Whether the part is the server's own work: a tool's call or result, or a compaction."""
        if part["type"] == "compaction":
            self._add_compaction(part)
            return True
        rest, arguments = part, server_tools.arguments_field(part)
        if arguments:
            rest = {key: value for key, value in part.items() if key != arguments}
            # An approved call was made by the request for its approval.
            if part.get("approval_request_id"):
                self.opaque += as_text(part.get(arguments))
            else:
                self.calls.append(server_tools.read_call(part, arguments))
        if server_tools.is_result(part):
            rest = self._add_result(rest)
        elif not arguments:
            return False
        self.add_caller(part)
        self.opaque += as_json(rest)
        return True

    def _add_plain(self, part: Part, texts: list[str]) -> None:
        if (text := text_in(part)) is not None:
            texts.append(text)
            self.has_citations |= _cites(part)
        elif part["type"] in MEDIA_PARTS:
            self.media.append(measure(part))
        else:
            self.opaque += as_json(part)

    def _add_result(self, part: Part) -> Raw:
        """Each of its texts is a result of its own. Returns what is left of it."""
        texts: list[str] = []

        def take_text(text: str) -> str:
            texts.append(text)
            return ""

        def take_media(media: Media) -> str:
            self.media.append(media)
            return ""

        rest = server_tools.map_result(part, take_text, take_media)
        content = part.get("content")
        has_failed = isinstance(content, Mapping) and "error_code" in content
        is_error = bool(has_failed or part.get("is_error") or part.get("error"))
        id = server_tools.call_id(part)
        self.results += (Result(id, text, is_error, "server") for text in texts or [""])
        return rest

    def _add_compaction(self, part: Part) -> None:
        self.summary += as_text(part.get("content"))
        self.sealed_tokens += encrypted_tokens(part.get("encrypted_content"))
        self.opaque += as_text(part.get("tool_changes"))
        has_failed = not part.get("content") and ("content" in part or not self.sealed_tokens)
        if not has_failed or part.get("id"):
            self.state = State("compaction", "tools" if part.get("tool_changes") else "")


class Writer:
    """Makes one edit. Parts must be given in the order in which `Reader` took them."""

    def __init__(self, edit: Edit) -> None:
        self.arguments, self.results = iter(edit.arguments), iter(edit.results)
        self._edit = edit
        self._media_seen = 0

    def content(self, content: Any, text: str | None, role: Role, text_type: str = "text") -> Any:
        if not isinstance(content, list):
            return content if text is None else text
        parts = [new for part in parts_of(content) for new in self.part(part, role)]
        return self.with_text(parts, text, text_type)

    def part(self, part: Part, role: Role) -> list[Part | str]:
        """What takes the part's place. A string is a placeholder, for `with_text` to write."""
        if text_in(part) is not None:
            return [part]
        if part["type"] in MEDIA_PARTS:
            return [self.placeholder() or part]
        if role != "assistant":
            return [part]
        inner = _unwrapped(part)
        new = self.server_part(inner)
        # Search results that were left out leave no room for words inside their block.
        is_unmarked = isinstance(found := inner.get("content"), list) and len(found) > len(
            new["content"]
        )
        kept = new if inner is part else {**part, "value": new}
        return [kept, self._edit.placeholder or ""] if is_unmarked else [kept]

    def server_part(self, part: Part) -> Raw:
        new = dict(part)
        arguments = server_tools.arguments_field(part)
        if arguments and not part.get("approval_request_id"):
            new = server_tools.with_arguments(part, arguments, next(self.arguments, None))
        if not server_tools.is_result(part):
            return new
        texts = 0

        def shrunk(text: str) -> str:
            nonlocal texts
            texts += 1
            return next(self.results, None) or text

        rest = {key: value for key, value in new.items() if key != arguments}
        new |= server_tools.map_result(rest, shrunk, lambda _: self.placeholder())
        if not texts:
            next(self.results, None)
        return new

    def placeholder(self) -> str | None:
        """What stands for the next of the message's media, or None if that stays."""
        self._media_seen += 1
        return None if self._media_seen - 1 in self._edit.kept_media else self._edit.placeholder

    def with_text(self, parts: list[Part | str], text: str | None, text_type: str) -> list[Part]:
        """Put `text` in the first part of text and remove the others. One placeholder will do."""
        written: list[Part] = []
        has_text = has_placeholder = False
        for part in parts:
            if isinstance(part, str):
                if not has_placeholder:
                    written.append({"type": text_type, "text": part})
                has_placeholder = True
            elif text is None or text_in(part) is None:
                written.append(_uncited(part) if self._edit.placeholder else part)
            elif not has_text:
                fields = _uncited(part) if part["type"] in TEXT_PARTS else {"type": text_type}
                written.append({**fields, "text": text})
                has_text = True
        return written


def without_citations(raw: Raw) -> Raw:
    """A citation points at an earlier source by its place, which a fold changes."""
    return {**raw, "content": [_uncited(part) for part in parts_of(raw["content"])]}


def without_parted(raw: Raw, ids: Collection[str]) -> Raw:
    """Without the server's calls of these ids, their results, and any mention of them as caller."""
    new = without_caller(raw, ids)
    if calls := raw.get("tool_calls"):
        new["tool_calls"] = [without_caller(call, ids) for call in calls]
    if raw.get("role") != "assistant" or not isinstance(raw.get("content"), list):
        return new
    parts = [without_caller(part, ids) for part in parts_of(raw["content"])]
    gone = [is_parted(_unwrapped(part), ids) for part in parts]
    if any(gone):
        place = next(n for n, p in enumerate(parts) if gone[n] or p["type"] == "tool_use")
        parts = [dict(_uncited(p)) for p, is_gone in zip(parts, gone, strict=True) if not is_gone]
        parts.insert(place, {"type": "text", "text": PARTED})
    return {**new, "content": parts}


def is_parted(part: Part, ids: Collection[str]) -> bool:
    is_server_part = server_tools.arguments_field(part) or server_tools.is_result(part)
    return bool(is_server_part) and server_tools.call_id(part) in ids


def without_caller(part: Part, ids: Collection[str]) -> Raw:
    is_gone = server_tools.caller_of(part) in ids
    return {key: value for key, value in part.items() if not (is_gone and key == "caller")}


def _state_of(raw: Part, text: str) -> State | None:
    """What a system message changes. All in it that is not text is taken for a change of tools."""
    if changes := [part for part in parts_of(raw.get("content")) if text_in(part) is None]:
        return State("tools", as_json(changes))
    return State("instruction") if text and raw.get("clear_at") != "next_user_message" else None


def _unwrapped(part: Part) -> Part:
    """LangChain wraps a provider's block that it has no form for."""
    value = part.get("value")
    is_wrapped = part["type"] == "non_standard" and isinstance(value, Mapping) and "type" in value
    return part["value"] if is_wrapped else part


def _cites(part: Part) -> bool:
    return part["type"] == "text" and bool(part.get("citations"))


def _uncited(part: Part) -> Part:
    return {key: part[key] for key in part if key != "citations"} if _cites(part) else part
