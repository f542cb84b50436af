"""HTTP to one server: retries, rate limits, and errors that never hold a credential."""

import base64
import io
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Generic, TypeVar
from urllib.parse import unquote, urlsplit

import httpx2
import tenacity
from pydantic import AliasChoices, AliasPath, BaseModel, Field

from midfold.errors import MidfoldError
from midfold.files.problems import Record
from midfold.files.text import decode
from midfold.text.lines import one_line
from midfold.traces.readers.values import as_record, decoded, first

MAX_REPLY = 256 * 2**20
MAX_WAIT = 300  # seconds that a server may ask for
ATTEMPTS = 6
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_LOST_CONNECTION = (httpx2.ReadError, httpx2.RemoteProtocolError)
_BACKOFF = tenacity.wait_exponential(multiplier=0.5)
_TIMEOUT = httpx2.Timeout(120, connect=10)

T = TypeVar("T")
Shape = TypeVar("Shape", bound=BaseModel)


class PullError(MidfoldError):
    pass


@dataclass(frozen=True)
class ServerReply:
    status: int
    headers: httpx2.Headers
    body: bytes

    def text(self, limit: int = -1) -> str:
        return decode(io.BytesIO(self.body), skip=lambda reason: None).read(limit)

    def json(self) -> Any:
        return decoded(self.text())


class Page(BaseModel, Generic[T]):
    """A list as Phoenix and Langfuse send it."""

    data: list[T]
    cursor: str | int | None = Field(
        None, validation_alias=AliasChoices("next_cursor", AliasPath("meta", "cursor"))
    )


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
        self._client = httpx2.Client(timeout=_TIMEOUT, headers={"Accept": "application/json"})

    def close(self) -> None:
        self._client.close()

    def log_in(self, user: str, password: str) -> None:
        self._secrets.add(password or user)
        self.authorize(f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}")

    def authorize(self, credentials: str) -> None:
        """The first credentials stand, so the command line outranks the environment."""
        if "authorization" not in self._headers:
            self._set_header("Authorization", credentials)

    def get(self, shape: type[Shape], path: str, params: Record | None = None) -> Shape:
        return shape.model_validate(self.content(path, self.request(path, params)))

    def pages(self, shape: type[Page[T]], path: str, params: Record) -> Iterator[Page[T]]:
        cursor, used = None, set()
        while True:
            yield (page := self.get(shape, path, params | {"cursor": cursor}))
            if not (cursor := page.cursor):
                return
            if cursor in used:
                raise PullError(f"{self.base}{path} gives the same page again and again.")
            used.add(cursor)

    def content(self, path: str, reply: ServerReply) -> Record:
        if reply.status != 200:
            raise self.refusal(path, reply)
        if not isinstance(content := reply.json(), dict):
            raise PullError(f"{self.base}{path} answered with something other than a JSON object.")
        return content

    def as_given(self) -> ServerReply:
        """The reply to the user's own URL, with its query."""
        return self._retrying(f"{self.base}?{self._query}".removesuffix("?"), None)

    def request(self, path: str, params: Record | None = None) -> ServerReply:
        given = {name: value for name, value in (params or {}).items() if value is not None}
        return self._retrying(self.base + path, given)

    def refusal(self, path: str, reply: ServerReply) -> PullError:
        where = f"{self.base}{path} answered {reply.status}"
        if reply.status in (401, 403):
            return PullError(
                f"{where}: the credentials are missing or wrong. Set PHOENIX_API_KEY, or "
                "LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY, or pass --header."
            )
        if target := reply.headers.get("location"):
            target = target.partition("?")[0]
            return PullError(self._hidden(f"{where}, pointing to {target}. Use that address."))
        text = self._hidden(reply.text(2**16))
        detail = first(as_record(text), ("message", "detail", "error", "errors"), text)
        detail = "" if text.lstrip().startswith("<") else one_line(str(detail), 200)
        return PullError(f"{where}: {detail}" if detail else f"{where}.")

    def _retrying(self, url: str, params: Record | None) -> ServerReply:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_LOST_CONNECTION)
            | tenacity.retry_if_result(lambda reply: reply.status in _TRANSIENT_STATUSES),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=_wait,
            before_sleep=self._announce,
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        try:
            return retrying(self._send, url, params)
        except httpx2.HTTPError as error:
            cause = self._hidden(str(error)) or type(error).__name__
            raise PullError(f"Cannot read from {self.base}: {cause}") from None

    def _announce(self, state: tenacity.RetryCallState) -> None:
        if (seconds := state.upcoming_sleep) > MAX_WAIT:
            raise PullError(f"{self.base} limits the rate, and asks for a wait of {seconds:.0f} s.")
        if seconds >= 2:
            self._notify(f"{self.base} is busy. Trying again in {seconds:.0f} s.")

    def _send(self, url: str, params: Record | None) -> ServerReply:
        body = bytearray()
        with self._client.stream("GET", url, params=params, headers=self._headers) as response:
            for chunk in response.iter_bytes():
                body += chunk
                self._advance(len(chunk))
                if len(body) > MAX_REPLY:
                    raise PullError(f"A reply from {self.base} is over {MAX_REPLY >> 20} MB.")
        return ServerReply(response.status_code, response.headers, bytes(body))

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


def _wait(state: tenacity.RetryCallState) -> float:
    """As long as Retry-After asks, which is a number of seconds or a date."""
    outcome = state.outcome
    asked = (
        outcome.result().headers.get("retry-after", "") if outcome and not outcome.failed else ""
    )
    if re.fullmatch(r"\d+(\.\d+)?", asked):
        return float(asked)
    try:
        return max(0, parsedate_to_datetime(asked).timestamp() - time.time())
    except (ValueError, OverflowError):
        return _BACKOFF(state)
