"""`midfold sessions`: list, read and delete saved conversations."""

from contextlib import closing
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated, Any

import typer
from rich import box
from rich.table import Table
from rich.text import Text

from midfold import home
from midfold.analyst import events
from midfold.analyst.conversations import Conversations, SavedConversation
from midfold.cli.display import print_answer, step_line
from midfold.cli.main import new_app
from midfold.cli.output import JsonFlag, err, out, print_json, printable
from midfold.memory.settings import open_memory
from midfold.store import open_database
from midfold.text.lines import one_line

app = new_app()


@app.command()
def sessions(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="The conversation to read.")
    ] = None,
    delete: Annotated[
        bool, typer.Option("--delete", help="Delete it, and all that memory holds of it.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the saved conversations of $MIDFOLD_SCOPE, or read one. NAME/1 is a subagent's."""
    if delete and name is None:
        raise typer.BadParameter("Give the name of the conversation.", param_hint="--delete")
    with closing(open_database(home.store_location())) as database:
        conversations = Conversations(database)
        if name is None and as_json:
            print_json([_summary(each) for each in conversations.all()])
        elif name is None:
            _print_list(conversations.all())
        elif delete:
            open_memory(database).forget(conversation=conversations.get(name).name)
            err.print(f"Deleted {name!r}.")
        elif as_json:
            print_json(_whole(conversations, conversations.get(name)))
        else:
            _print_turns(conversations, conversations.get(name))


def _summary(conversation: SavedConversation) -> dict[str, Any]:
    return {
        "name": conversation.name,
        "title": conversation.title,
        "turns": conversation.turns,
        "updated": datetime.fromtimestamp(conversation.updated, UTC).isoformat(timespec="seconds"),
    }


def _whole(conversations: Conversations, conversation: SavedConversation) -> dict[str, Any]:
    from midfold.analyst.transcript import openai_messages

    turns = [
        {
            "question": turn.question,
            "status": turn.status,
            "answer": turn.answer and asdict(turn.answer),
        }
        for turn in conversations.turns(conversation.name)
    ]
    messages = openai_messages(conversations, conversation.name)
    return {**_summary(conversation), "turns": turns, "messages": messages}


def _print_list(conversations: list[SavedConversation]) -> None:
    if not conversations:
        err.print("No conversations are saved yet. Start one with `midfold chat PATH`.")
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("Name", overflow="fold")
    table.add_column("Turns", justify="right")
    table.add_column("Last used", no_wrap=True)
    table.add_column("First question")
    for each in conversations:
        title = Text(printable(one_line(each.title, 70)))
        when = f"{datetime.fromtimestamp(each.updated):%Y-%m-%d %H:%M}"
        table.add_row(Text(each.name), str(each.turns), when, title)
    out.print(table)


def _print_turns(conversations: Conversations, conversation: SavedConversation) -> None:
    for turn in conversations.turns(conversation.name):
        out.print(printable(f"› {turn.question}"), style="bold", soft_wrap=True)
        for line in filter(None, (step_line(events.from_json(each)) for each in turn.events)):
            out.print(line, no_wrap=True, overflow="ellipsis")
        if turn.answer:
            print_answer(turn.answer)
        else:
            out.print(printable(turn.error or f"({turn.status})"), style="yellow", soft_wrap=True)
        out.print()
    if children := conversations.all(parent=conversation.name):
        out.print(f"Subagents: {', '.join(sorted(child.name for child in children))}")
