"""Saved conversations: listing, reading and deleting them, and reading what a fold holds."""

from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from midfold.server.api.chat import turn_json
from midfold.server.api.dialogue import Said, messages_in
from midfold.server.api.endpoint import number, required
from midfold.server.api.resources import Resources

FOLD_PAGE = 40


def saved(shared: Resources, request: Request) -> list[dict[str, Any]]:
    fields = ("name", "title", "turns", "updated")
    return [{key: getattr(each, key) for key in fields} for each in shared.conversations().all()]


def read(shared: Resources, request: Request) -> dict[str, Any]:
    """The lease is read first: a turn that ends meanwhile must not look interrupted."""
    conversations = shared.conversations()
    conversation = top = conversations.get(required(request, "name"))
    while top.parent:  # A subagent works under the lease of the question that started it.
        top = conversations.get(top.parent)
    is_running = shared.leases().on(top.name) is not None
    turns = [turn_json(turn) for turn in conversations.turns(conversation.name)]
    return {**vars(conversation), "turns": turns, "is_running": is_running}


def delete(shared: Resources, request: Request) -> dict[str, int]:
    name = shared.conversations().get(required(request, "name")).name
    if shared.leases().on(name):
        raise HTTPException(409, "This conversation is being answered. Stop it first.")
    return {"forgotten": shared.memory().forget(conversation=name)}


def fold(shared: Resources, request: Request) -> list[Said]:
    """The first page of the messages from position `first` to position `last`."""
    from midfold.analyst.transcript import openai_messages

    messages = openai_messages(shared.conversations(), required(request, "name"))
    first = number(request, "first")
    end = min(number(request, "last") + 1, first + FOLD_PAGE)
    return messages_in(messages[first:end])
