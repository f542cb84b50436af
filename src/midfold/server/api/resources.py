"""What the routes share. Each is opened when first needed, so that the server starts at once."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from typing import TYPE_CHECKING, Generic, TypeVar

from midfold import home
from midfold.analyst.conversations import Conversations
from midfold.memory.settings import open_memory
from midfold.server.api.leases import Leases
from midfold.store import open_database
from midfold.traces.store.span_store import SpanStore

if TYPE_CHECKING:
    from midfold.models import OpenModel

ModelOpener = Callable[[], AbstractContextManager["OpenModel"]]
T = TypeVar("T")


class Lazy(Generic[T]):
    """Call it from a thread. After a failure, the next call tries again."""

    def __init__(self, stack: ExitStack, open: Callable[[], AbstractContextManager[T]]) -> None:
        self._stack, self._open = stack, open
        self._lock = threading.Lock()
        self.value: T | None = None

    def __call__(self) -> T:
        with self._lock:
            if self.value is None:
                self.value = self._stack.enter_context(self._open())
            return self.value


def default_model() -> AbstractContextManager["OpenModel"]:
    from midfold.models import open_model

    return open_model()


class Resources:
    def __init__(self, spans: SpanStore, open_model: ModelOpener) -> None:
        self._stack = stack = ExitStack()
        self.spans = spans
        self.model = Lazy(stack, open_model)
        self.database = Lazy(stack, lambda: closing(open_database(home.store_location())))
        self.memory = Lazy(stack, lambda: open_memory(self.database()))
        self.conversations = Lazy(stack, lambda: nullcontext(Conversations(self.database())))
        self.leases = Lazy(stack, lambda: nullcontext(Leases(self.database())))

    def close(self) -> None:
        self._stack.close()
