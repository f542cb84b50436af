"""Reads bytes, text or JSON values as `midfold import` would read a file of them."""

import io
import json
from typing import NamedTuple

from midfold.files.problems import Place
from midfold.traces.readers.files import read_file

TRACE, SPAN, PARENT = "5b8efff798038103d269b633813fc60c", "eee19b7ec3c1b174", "0af7651916cd43dd"
START = 1_750_000_000 * 10**9  # 2025-06-15T15:06:40Z


class Result(NamedTuple):
    spans: list
    problems: list  # (line, reason)
    skipped: int


def read(content):
    if not isinstance(content, bytes | str):
        content = json.dumps(content)
    place = Place()
    data = content if isinstance(content, bytes) else content.encode()
    return Result(list(read_file(io.BytesIO(data), place)), place.named, place.skipped)


def spans_of(content):
    result = read(content)
    assert result.problems == []
    return result.spans


def one(content):
    (span,) = spans_of(content)
    return span


def attributes(span):
    return json.loads(span.attributes)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)
