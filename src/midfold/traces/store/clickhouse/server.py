"""The connection to ClickHouse, and its way of writing SQL."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import clickhouse_connect
from clickhouse_connect.driver import Client
from clickhouse_connect.driver.exceptions import ClickHouseError, StreamFailureError

from midfold.masking import RULES
from midfold.store.database import StoreError
from midfold.text.lines import one_line
from midfold.traces.span import valid_text
from midfold.traces.store.clickhouse.address import Address
from midfold.traces.store.statements import Statements

_SETTINGS = {
    "max_query_size": 256 * 2**20,  # A scope is a list of trace ids, and may be long.
    "output_format_json_escape_forward_slashes": 0,
}
_UNSAFE = re.compile(r"['\\\x00-\x20]")  # Spaces too: the client looks for keywords in literals.


@dataclass(frozen=True)
class ClickHouseStatements(Statements):
    def text(self, value: str) -> str:
        return literal(value)

    def contains(self, column: str, part: str) -> str:
        return f"positionCaseInsensitiveUTF8({column}, {literal(part)}) > 0"

    def quantile(self, column: str, share: float) -> str:
        return f"quantileExactLow({share})({column})"

    def attribute(self, attributes: str, key: str) -> str:
        arguments = f"{attributes}, {literal(key)}"
        text, raw = f"JSONExtractString({arguments})", f"nullIf(JSONExtractRaw({arguments}), '')"
        return f"if(JSONType({arguments}) = 'String', {text}, {raw})"

    def joined(self, column: str, order: str) -> str:
        ordered = f"arraySort(groupArrayIf(({order}, {column}), {column} IS NOT NULL))"
        return f"arrayStringConcat(arrayMap(each -> tupleElement(each, -1), {ordered}), ',')"

    def hashed(self, text: str) -> str:
        return f"toInt64(cityHash64({text}))"

    def replaced(self, expression: str, pattern: str, replacement: str) -> str:
        # Unlike plain RE2, ClickHouse lets "." match a line end unless told otherwise.
        return (
            f"replaceRegexpAll({expression}, {literal('(?-s)' + pattern)}, {literal(replacement)})"
        )

    def masked(self, text: str) -> str:
        for pattern, replacement in RULES:
            text = self.replaced(text, pattern, replacement)
        return text


def literal(value: str) -> str:
    return "'" + _UNSAFE.sub(lambda found: f"\\x{ord(found[0]):02x}", valid_text(value)) + "'"


def identifier(name: str) -> str:
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


class ServerError(StoreError):
    """`code` is ClickHouse's number for the error, or None if the server gave no answer."""

    def __init__(self, place: str, cause: str, code: int | None) -> None:
        super().__init__(f"Cannot use ClickHouse at {place}: {cause}")
        self.cause = cause
        self.code = code


class ClickHouseServer:
    """Each call borrows a client, so that threads and half-read results do not share one."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._idle: list[Client] = []
        self.database: str = address.database or self.rows("SELECT currentDatabase()")[0][0]

    def table(self, name: str) -> str:
        return f"{identifier(self.database)}.{identifier(name)}"

    def rows(self, statement: str) -> list[tuple[Any, ...]]:
        with self._client() as client:
            return list(map(tuple, client.query(statement).result_rows))

    def stream(self, statement: str) -> Iterator[tuple[Any, ...]]:
        with self._client() as client, client.query_row_block_stream(statement) as blocks:
            for block in blocks:
                yield from map(tuple, block)

    def text(self, statement: str, output_format: str) -> str:
        with self._client() as client:
            return client.raw_query(statement, fmt=output_format).decode(errors="replace")

    def command(self, statement: str) -> None:
        with self._client() as client:
            client.command(statement)

    def insert(self, table: str, types: dict[str, str], rows: Sequence[Sequence[Any]]) -> None:
        with self._client() as client:
            client.insert(
                self.table(table),
                rows,
                column_names=list(types),
                column_type_names=list(types.values()),
                settings={"async_insert": 0},  # An acknowledged span must be on disk.
            )

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _client(self) -> Iterator[Client]:
        try:
            client = self._borrow()
            try:
                yield client
            finally:
                self._idle.append(client)
        except (ClickHouseError, StreamFailureError) as error:
            # Not chained: the original's text may hold the password.
            raise self._explained(self.address.without_password(str(error))) from None

    def _borrow(self) -> Client:
        try:
            return self._idle.pop()
        except IndexError:
            options = self.address.client_options
            return clickhouse_connect.get_client(settings=dict(_SETTINGS), **options)

    def _explained(self, message: str) -> ServerError:
        code = re.search(r"\bcode:? (\d+)", message, re.IGNORECASE)
        cause = one_line(message.rpartition("DB::Exception: ")[2], 400)
        cause = re.split(r"\.? In scope |: While | \(version ", cause)[0]
        if re.search("setting.* readonly", cause, re.IGNORECASE):
            cause += "\nMidfold sets limits on its queries, so a reader needs readonly = 2, not 1."
        return ServerError(self.address.name, cause, int(code[1]) if code else None)
