"""Builds HTML and SVG so that a plain string is always text."""

from collections.abc import Iterable
from html import escape


class Markup(str):
    """Already escaped."""


Content = str | Iterable["Content"]


def tag(name: str, /, *content: Content, **attributes: str | float) -> Markup:
    """An element. `class_` and `text_anchor` stand for `class` and `text-anchor`."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_attribute(value)}"'
        for key, value in attributes.items()
    )
    return Markup(f"<{name}{written}>{_text(content)}</{name}>")


def _attribute(value: str | float) -> str:
    return escape(value) if isinstance(value, str) else f"{round(value, 1):g}"


def _text(content: Content) -> str:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        # A browser would drop a NUL, and UTF-8 cannot hold a lone surrogate.
        return escape(content.replace("\0", "\\x00").encode(errors="backslashreplace").decode())
    return "".join(map(_text, content))
