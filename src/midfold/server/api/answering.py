"""One turn that this server is answering. It goes on whether or not anyone is watching."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from starlette.concurrency import run_in_threadpool

from midfold.analyst.conversations import Turn
from midfold.analyst.events import as_json
from midfold.errors import MidfoldError
from midfold.server.api.leases import RENEW_SECONDS, Lease
from midfold.server.api.resources import Resources

if TYPE_CHECKING:
    from midfold.analyst.analyst import Analyst

Line = dict[str, Any]

logger = logging.getLogger(__name__)


def started(lease: Lease, question: str) -> Line:
    return {
        "type": "Started",
        "conversation": lease.conversation,
        "number": lease.turn,
        "question": question,
    }


class LiveAnswer:
    def __init__(
        self, resources: Resources, lease: Lease, question: str, open_trace: str | None
    ) -> None:
        self._open_trace = open_trace
        self._resources, self._lease, self._question = resources, lease, question
        self._began = time.monotonic()
        self._lines: list[Line] = []
        self._changed = asyncio.Event()
        self._answering = asyncio.create_task(self._answer())
        self.finished = asyncio.create_task(self._hold_lease())
        self.finished.add_done_callback(lambda task: self._changed.set())

    async def lines(self) -> AsyncIterator[list[Line]]:
        """All that has happened, and then the rest as it happens."""
        yield [{**started(self._lease, self._question), "seconds": time.monotonic() - self._began}]
        sent = 0
        while sent < len(self._lines) or not self.finished.done():
            if batch := self._lines[sent:]:
                sent += len(batch)
                yield batch
            else:
                await self._changed.wait()

    async def stop(self) -> None:
        self._answering.cancel()
        await asyncio.wait([self.finished])

    def _say(self, line: Line) -> None:
        self._lines.append(line)
        self._changed.set()
        self._changed = asyncio.Event()

    async def _answer(self) -> None:
        analyst = await self._prepare()
        await analyst.ask(
            self._question,
            lambda event: self._say(as_json(event)),
            stream=True,
            open_trace=self._open_trace,
        )

    async def _prepare(self) -> "Analyst":
        """A question that never reaches the analyst is saved all the same."""
        if self._resources.model.value is None:
            self._say({"type": "Loading"})
        try:
            return await run_in_threadpool(self._analyst)
        except asyncio.CancelledError:
            self._save(Turn(self._question, "stopped"))
            raise
        except Exception as error:
            self._save(Turn(self._question, "failed", error=str(error)))
            raise

    def _analyst(self) -> "Analyst":
        from midfold.analyst.analyst import Analyst, Workspace

        shared = self._resources
        workspace = Workspace(shared.model(), shared.spans, shared.database(), shared.memory())
        return Analyst(workspace, self._lease.conversation)

    def _save(self, turn: Turn) -> None:
        self._resources.conversations().save(self._lease.conversation, turn)

    async def _hold_lease(self) -> None:
        leases, answering = self._resources.leases(), self._answering
        while not (await asyncio.wait([answering], timeout=RENEW_SECONDS))[0]:
            with suppress(MidfoldError):  # The store may be back by the next time.
                if not await run_in_threadpool(leases.renew, self._lease):
                    answering.cancel()
        error = None if answering.cancelled() else answering.exception()
        if error:
            is_expected = isinstance(error, MidfoldError)
            logger.error("A question failed: %s", error, exc_info=None if is_expected else error)
        with suppress(MidfoldError):  # It will expire.
            await run_in_threadpool(leases.release, self._lease)
