"""HTTP to one server: retries, rate limits, and errors that never hold a credential."""

import base64
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import unquote, urlsplit

import httpx2

from midfold.errors import MidfoldError
from midfold.traces.readers.problems import Record
from midfold.traces.readers.values import as_record, decoded, first

MAX_REPLY = 256 * 2**20
MAX_WAIT = 300  # seconds that a server may ask for
ATTEMPTS = 6
_PASSING = (408, 429, 500, 502, 503, 504)
_PATIENCE = httpx2.Timeout(120, connect=10)


class PullError(MidfoldError):
    pass


@dataclass(frozen=True)
class Reply:
    status: int
    headers: httpx2.Headers
    body: bytes

    def json(self) -> Any:
        return decoded(self.body.decode(errors="replace"))


def public(url: str) -> str:
    """The URL without its user, password and query, any of which may be a secret."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{re.split('[?#]', rest.rpartition('@')[2])[0]}".rstrip("/")


class Server:
    """Redirects are not followed, so that credentials go only where the user sent them."""

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        notify: Callable[[str], None],
        advance: Callable[[int], None],
    ) -> None:
        self.base = public(url)
        self._notify, self._advance = notify, advance
        self._secrets: set[str] = set()
        self._headers: dict[str, str] = {}
        for name, value in headers.items():
            self._set_header(name, value)
        try:
            parts = urlsplit(url)
            host = httpx2.URL(f"{self.base}?{parts.query}").host
            is_sound = host.encode("idna") and parts.port != 0 and "@" not in parts.path
        except (ValueError, httpx2.InvalidURL):
            is_sound = False
        if not is_sound or "@" in parts.query + parts.fragment:
            raise PullError("The URL is not valid. Percent-encode any / ? # or @ in its password.")
        if parts.username or parts.password:
            self.log_in(unquote(parts.username or ""), unquote(parts.password or ""))
        self._query = parts.query
        self._secrets.update(re.findall("=([^&]{8,})", parts.query))
        self._client = httpx2.Client(timeout=_PATIENCE, headers={"Accept": "application/json"})

    def close(self) -> None:
        self._client.close()

    def log_in(self, user: str, password: str) -> None:
        self._secrets.add(password or user)
        self.authorize(f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}")

    def authorize(self, credentials: str) -> None:
        """The first credentials stand, so the command line outranks the environment."""
        if "authorization" not in self._headers:
            self._set_header("Authorization", credentials)

    def get(self, path: str, params: Record | None = None) -> Record:
        return self.content(path, self.request(path, params))

    def pages(
        self, path: str, params: Record, cursor_in: Callable[[Record], Any]
    ) -> Iterator[Record]:
        cursor, used = None, set()
        while True:
            yield (page := self.get(path, params | {"cursor": cursor}))
            if not (cursor := cursor_in(page)):
                return
            if cursor in used:
                raise PullError(f"{self.base}{path} gives the same page again and again.")
            used.add(cursor)

    def content(self, path: str, reply: Reply) -> Record:
        if reply.status != 200:
            raise self.refusal(path, reply)
        if not isinstance(content := reply.json(), dict):
            raise PullError(f"{self.base}{path} answered with something other than a JSON object.")
        return content

    def as_given(self) -> Reply:
        """The reply to the user's own URL, with its query."""
        return self._retrying(f"{self.base}?{self._query}".removesuffix("?"), None)

    def request(self, path: str, params: Record | None = None) -> Reply:
        given = {name: value for name, value in (params or {}).items() if value is not None}
        return self._retrying(self.base + path, given)

    def refusal(self, path: str, reply: Reply) -> PullError:
        where = f"{self.base}{path} answered {reply.status}"
        if reply.status in (401, 403):
            return PullError(
                f"{where}: the credentials are missing or wrong. Set PHOENIX_API_KEY, or "
                "LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY, or pass --header."
            )
        if target := reply.headers.get("location"):
            target = target.partition("?")[0]
            return PullError(self._hidden(f"{where}, pointing to {target}. Use that address."))
        text = self._hidden(reply.body[: 2**16].decode(errors="replace"))
        detail = first(as_record(text), ("message", "detail", "error", "errors"), text)
        detail = "" if text.lstrip().startswith("<") else " ".join(str(detail).split())[:200]
        return PullError(f"{where}: {detail}" if detail else f"{where}.")

    def _retrying(self, url: str, params: Record | None) -> Reply:
        for attempt in range(1, ATTEMPTS + 1):
            try:
                reply = self._send(url, params)
            except httpx2.HTTPError as error:
                is_passing = isinstance(error, httpx2.ReadError | httpx2.RemoteProtocolError)
                if attempt > 2 or not is_passing:
                    cause = self._hidden(str(error)) or type(error).__name__
                    raise PullError(f"Cannot read from {self.base}: {cause}") from None
                time.sleep(_backoff(attempt))
                continue
            if reply.status not in _PASSING or attempt == ATTEMPTS:
                break
            self._wait(reply, attempt)
        return reply

    def _wait(self, reply: Reply, attempt: int) -> None:
        asked = _retry_after(reply.headers.get("retry-after", ""))
        seconds = _backoff(attempt) if asked is None else asked
        if seconds > MAX_WAIT:
            raise PullError(f"{self.base} limits the rate, and asks for a wait of {seconds:.0f} s.")
        if seconds >= 2:
            self._notify(f"{self.base} answered {reply.status}. Trying again in {seconds:.0f} s.")
        time.sleep(seconds)

    def _send(self, url: str, params: Record | None) -> Reply:
        body = bytearray()
        with self._client.stream("GET", url, params=params, headers=self._headers) as response:
            for chunk in response.iter_bytes():
                body += chunk
                self._advance(len(chunk))
                if len(body) > MAX_REPLY:
                    raise PullError(f"A reply from {self.base} is over {MAX_REPLY >> 20} MB.")
        return Reply(response.status_code, response.headers, bytes(body))

    def _set_header(self, name: str, value: str) -> None:
        value = value.strip()
        if not (value.isascii() and value.isprintable()):
            raise PullError(f"The value for the header {name} has a character that HTTP forbids.")
        self._headers[name.lower()] = value
        self._secrets.add(value.rpartition(" ")[2])

    def _hidden(self, text: str) -> str:
        """A server may echo what it was sent."""
        for secret in sorted(filter(None, self._secrets), key=len, reverse=True):
            text = text.replace(secret, "***")
        return text


def _backoff(attempt: int) -> float:
    return 0.25 * 2.0**attempt


def _retry_after(value: str) -> float | None:
    """It is a number of seconds, or a date."""
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    try:
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None
