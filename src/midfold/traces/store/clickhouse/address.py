"""Reads a ClickHouse URL, and keeps its password out of every message."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from midfold.store.database import StoreError

_FORM = "clickhouse://USER:PASSWORD@HOST:8123/DATABASE"
_OPTIONS = ("table", "database", "user", "password", "secure", "verify", "ca_cert")


@dataclass(frozen=True)
class Address:
    name: str  # safe to show
    database: str | None
    collector_table: str | None
    client_options: dict[str, Any] = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Address":
        scheme, _, rest = url.partition("://")
        scheme = scheme.lower()
        # Split by hand, since people paste passwords that hold "/", "#" or "@" unescaped.
        credentials, _, place = ("", "", rest) if scheme == "chdb" else _split_credentials(rest)
        try:
            parts = urlsplit(f"//{place}")
            port = parts.port
        except ValueError:
            raise StoreError(f"The ClickHouse URL is not of the form {_FORM}.") from None
        options = dict(parse_qsl(parts.query))
        if not options.keys() <= set(_OPTIONS):
            raise StoreError(f"A ClickHouse URL takes only the options {', '.join(_OPTIONS)}.")
        name = f"{scheme}://{parts.netloc}{parts.path}"
        table, database = options.pop("table", None), options.pop("database", None)
        if scheme == "chdb":
            return cls(name, database, table, {"dsn": name})
        if not parts.hostname:
            raise StoreError(f"The ClickHouse URL names no host. Write it as {_FORM}.")
        user, _, password = map(unquote, credentials.partition(":"))
        client_options = {
            "host": f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname,
            "port": port,
            "username": options.pop("user", user) or "default",
            "password": password,
            "secure": scheme in ("https", "clickhouses"),
            "autogenerate_session_id": False,
        }
        return cls(
            name, database or unquote(parts.path.strip("/")), table, client_options | options
        )

    def without_password(self, message: str) -> str:
        password = self.client_options.get("password")
        return message.replace(password, "***") if password else message


def _split_credentials(rest: str) -> tuple[str, str, str]:
    """An "@" in a `password` option does not end the credentials."""
    option = re.search("[?&]password=", rest)
    end = option.start() if option else len(rest)
    credentials, at, place = rest[:end].rpartition("@")
    return credentials, at, place + rest[end:]
