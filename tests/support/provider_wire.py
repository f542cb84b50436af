"""What the strict provider's three APIs have in common: requests, replies and true counts."""

import functools
import json
from dataclasses import dataclass, field

import toktok

MESSAGE_TOKENS = 4
IMAGE_TOKENS = 85


@functools.lru_cache(50_000)
def count(text):
    return int(toktok.batch_count([text], "o200k_base", threads=1)[0])


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


class Rejected(Exception):
    """The request breaks one of the provider's rules, and gets a 400."""


def require(condition, message):
    if not condition:
        raise Rejected(message)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    id: str = ""


@dataclass(frozen=True)
class Message:
    """A message of any API. The role is system, user, assistant or tool."""

    role: str
    text: str = ""
    calls: tuple[Call, ...] = ()
    thinking: str = ""
    images: int = 0

    @property
    def texts(self):
        calls = (text for call in self.calls for text in (call.name, call.arguments))
        return [text for text in (self.thinking, self.text, *calls) if text]

    @property
    def tokens(self):
        return MESSAGE_TOKENS + IMAGE_TOKENS * self.images + sum(map(count, self.texts))


@dataclass
class Request:
    """A request as it arrived, with its outcome."""

    api: str
    body: dict
    headers: dict
    messages: list[Message] = field(default_factory=list)
    tokens: int = 0
    cached: int = 0
    status: int = 200
    error: str = ""
    overflowed: bool = False

    @property
    def tools(self):
        return [tool.get("function", tool).get("name") for tool in self.body.get("tools") or []]

    @property
    def text(self):
        """All that the model can read."""
        return "\n".join(text for message in self.messages for text in message.texts)

    @property
    def last(self):
        return self.messages[-1]


@dataclass(frozen=True)
class Reply:
    """`blocks` are raw blocks or items that come first. Usage is summed over `passes`.

    `ends` is "length", or for a stream "closed" (with no final event) or "stalled" (half way).
    """

    text: str = ""
    calls: tuple[Call, ...] = ()
    thinking: str = ""
    status: int = 200
    delay: float = 0
    retry_after: float | None = None
    blocks: tuple[dict, ...] = ()
    passes: int = 1
    ends: str = "stop"

    @property
    def tokens(self):
        return Message("assistant", self.text, self.calls, self.thinking).tokens


def read_parts(content, text_types, image_type):
    """The text and the number of images in a string or a list of content parts."""
    if content is None or isinstance(content, str):
        return content or "", 0
    texts = [part["text"] for part in content if part["type"] in text_types]
    return "\n".join(texts), sum(part["type"] == image_type for part in content)


def nested(value):
    """Every object in a JSON value."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for child in value if isinstance(value, list) else ():
        yield from nested(child)


def readable(block):
    """What the model reads of a server tool's block or item: its strings, less any media."""
    return "\n".join(
        text
        for each in nested(block)
        for key, text in each.items()
        if isinstance(text, str)
        and not key.endswith(("type", "id", "signature", "encrypted_content", "encrypted_stdout"))
        and not (each.get("type") == "base64" or text.startswith("data:"))
    )


def pieces(text, size=12):
    return [text[start : start + size] for start in range(0, len(text), size)]


def event(data):
    """One server-sent event, named after its type where it has one."""
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"
