"""Asking, following an answer as JSON Lines, and stopping it, from any server on the store."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, Self

from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from midfold.analyst.conversations import Turn
from midfold.server.api.answering import Line, LiveAnswer, started
from midfold.server.api.endpoint import NO_CACHE, encoded, json_response, required
from midfold.server.api.leases import Lease
from midfold.server.api.resources import Resources

MAX_QUESTION_BYTES = 2**20
POLL_SECONDS = 0.5


class AskBody(BaseModel):
    question: str
    conversation: str | None = None
    turns: int = 0  # how many of its turns the page shows
    trace: str | None = None  # one that the conversation is to be about
    open_trace: str | None = None  # the one that the user is looking at

    @classmethod
    async def read(cls, request: Request) -> Self:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_QUESTION_BYTES:
                raise HTTPException(413, "A question takes at most 1 MB. Import large files.")
        with suppress(ValueError, RecursionError):
            # pydantic's own parser refuses half an emoji, which a browser may send.
            if (asked := cls.model_validate(json.loads(body))).question.strip():
                return asked
        raise HTTPException(400, 'Send a JSON object with some text under "question".')


class Chat:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._answers: dict[str, LiveAnswer] = {}

    async def ask(self, request: Request) -> Response:
        asked = await AskBody.read(request)
        lease = await run_in_threadpool(self._take_turn, asked)
        live = LiveAnswer(self._resources, lease, asked.question.strip(), asked.open_trace)
        self._answers[lease.id] = live
        live.finished.add_done_callback(lambda task: self._answers.pop(lease.id))
        return self._streamed(lease)

    async def follow(self, request: Request) -> Response:
        lease = await run_in_threadpool(self._lease_named_in, request)
        return self._streamed(lease) if lease else Response(status_code=204)

    async def stop(self, request: Request) -> Response:
        lease = await run_in_threadpool(self._lease_named_in, request)
        if lease and lease.id in self._answers:
            await self._answers[lease.id].stop()
        elif lease:
            await run_in_threadpool(self._resources.leases().ask_to_stop, lease.conversation)
        return json_response({})

    async def close(self) -> None:
        await asyncio.gather(*(live.stop() for live in self._answers.values()))

    def _take_turn(self, asked: AskBody) -> Lease:
        """A conversation about some traces takes in each that it is asked about."""
        conversations = self._resources.conversations()
        conversation = conversations.open(asked.conversation)
        if conversation.turns < asked.turns:
            raise HTTPException(410, "That conversation was deleted. Send again to start another.")
        if conversation.parent:
            raise HTTPException(400, "A subagent's conversation can only be read.")
        if asked.trace and (conversation.trace_ids is not None or not conversation.turns):
            conversations.open(conversation.name, [asked.trace])
        lease = Lease(conversation.name, conversation.turns)
        if not self._resources.leases().take(lease):
            raise HTTPException(409, "This conversation is being answered. Wait, or stop it.")
        return lease

    def _lease_named_in(self, request: Request) -> Lease | None:
        conversation = self._resources.conversations().get(required(request, "name"))
        return self._resources.leases().on(conversation.name)

    def _streamed(self, lease: Lease) -> Response:
        live = self._answers.get(lease.id)

        async def body() -> AsyncIterator[str]:
            async for batch in live.lines() if live else self._saved_steps(lease):
                yield "".join(f"{encoded(line)}\n" for line in batch)
            turn = await run_in_threadpool(self._saved_turn, lease)
            ended = {"type": "Ended", "number": lease.turn, "turn": turn and turn_json(turn)}
            yield f"{encoded(ended)}\n"

        headers = {**NO_CACHE, "X-Accel-Buffering": "no"}
        return StreamingResponse(body(), headers=headers, media_type="application/x-ndjson")

    async def _saved_steps(self, lease: Lease) -> AsyncIterator[list[Line]]:
        """Another server is answering: the turn is told afresh whenever it saves a step."""
        told = None
        while await run_in_threadpool(self._resources.leases().on, lease.conversation) == lease:
            turn = await run_in_threadpool(self._saved_turn, lease)
            if turn and turn != told:
                yield [started(lease, turn.question), *turn.events]
            told = turn
            await asyncio.sleep(POLL_SECONDS)

    def _saved_turn(self, lease: Lease) -> Turn | None:
        turns = self._resources.conversations().turns(lease.conversation)
        return turns[lease.turn] if lease.turn < len(turns) else None


def turn_json(turn: Turn) -> dict[str, Any]:
    return {key: getattr(turn, key) for key in ("question", "status", "answer", "error", "events")}
