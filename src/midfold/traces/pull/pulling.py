"""Finds out what answers at a URL, and pulls its spans."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from pydantic import ValidationError

from midfold.files.problems import MALFORMED, Place, Skip, explain
from midfold.traces.log import LogRecord
from midfold.traces.pull import jaeger, langfuse, phoenix, tempo
from midfold.traces.pull.options import EVERYTHING, PullOptions
from midfold.traces.pull.server import PullError, Server, ServerReply
from midfold.traces.readers.files import read_file
from midfold.traces.readers.records import RecordReader
from midfold.traces.span import Span


class Product(NamedTuple):
    name: str
    probe: str  # a cheap path that only this product has
    fields: tuple[str, ...]  # of which its answer has one
    documents: Callable[[Server, PullOptions, Skip], Iterator[Any]]


PRODUCTS = (
    Product("Phoenix", phoenix.PROBE, ("data",), phoenix.documents),
    Product("Jaeger", jaeger.PROBE, ("data",), jaeger.documents),
    Product("Jaeger", jaeger.PROBE_V3, ("services",), jaeger.documents_v3),
    Product("Langfuse", langfuse.PROBE, ("version",), langfuse.documents),
    Product("Tempo", tempo.PROBE, ("traces", "metrics"), tempo.documents),
)
# The pages on which each UI lists traces, whose address people copy.
_LIST_PAGE = re.compile(
    r"/(?:search|projects(?:/(?P<project>[^/]+)(?:/spans|/traces)?)?|project/[^/]+(?:/traces)?)$"
)


def pull(
    url: str,
    options: PullOptions,
    place: Place,
    notify: Callable[[str], None],
    advance: Callable[[int], None],
) -> Iterator[Span | LogRecord]:
    """The URL is a server's own, or else that of one reply or file."""
    with closing(Server(url, options.headers, notify, advance)) as server:
        if urlsplit(server.base).path and _is_export(reply := server.as_given()):
            if replace(options, headers={}) != EVERYTHING:
                notify(f"{server.base} is one file, so it is read whole, whatever the filters.")
            yield from read_file(io.BytesIO(reply.body), place)
            return
        if page := _LIST_PAGE.search(urlsplit(server.base).path):
            server.base = server.base.removesuffix(page[0])
            options = replace(options, only=options.only or unquote(page["project"] or "") or None)
        product, records = _identify(server), RecordReader(place.skip)
        try:
            for document in product.documents(server, options, place.skip):
                yield from records.read(document)
        except MALFORMED as error:
            message = f"{server.base} does not answer as {product.name} does: {_explain(error)}."
            raise PullError(message) from None
        yield from records.finish()


def _explain(error: Exception) -> str:
    """Pydantic's own message would quote the reply, which may hold a credential."""
    if not isinstance(error, ValidationError):
        return explain(error)
    first = error.errors()[0]
    return f"the field {'.'.join(map(str, first['loc']))} is missing or has the wrong type"


def _is_export(reply: ServerReply) -> bool:
    return reply.status == 200 and any(read_file(io.BytesIO(reply.body), Place()))


def _identify(server: Server) -> Product:
    """No key from the environment is sent until it is known whose server this is."""
    replies: dict[Product, ServerReply] = {}
    for product in PRODUCTS:
        reply = replies[product] = server.request(product.probe)
        content = reply.json() if reply.status == 200 else None
        if isinstance(content, dict) and not content.keys().isdisjoint(product.fields):
            return product
        if reply.status == 429 or reply.status > 501:
            raise server.refusal("", reply)
    guarded = [product for product, reply in replies.items() if reply.status in (401, 403)]
    if len(guarded) == 1:  # A proxy would guard every path, and a product guards only its own.
        return guarded[0]
    for product, reply in replies.items():
        if reply.status not in (200, 404):
            raise server.refusal(product.probe, reply)
    raise PullError(
        f"No Phoenix, Jaeger, Tempo or Langfuse server answers at {server.base}. Give the server's "
        "own address, such as http://localhost:6006, or that of an exported file."
    )
