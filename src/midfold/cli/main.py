"""Finds the command, runs it, and turns expected failures into a message and an exit status."""

import gc
import importlib
import io
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from midfold.errors import MidfoldError

# Command: (its module, which holds a Typer named `app`; its line in --help).
COMMANDS = {
    "demo": ("demo", "See it work on generated traces, with the local model."),
    "import": ("import_", "Import traces from files, folders, stdin or a trace server."),
    "ask": ("ask", "Ask one question about traces."),
    "chat": ("chat", "Hold a conversation about traces."),
    "sessions": ("sessions", "List and read saved conversations."),
    "scan": ("scan", "Find errors, slowness and waste, with no model."),
    "show": ("show", "Show a trace as a tree, or one span in full."),
    "sql": ("sql", "Run one SELECT over the spans."),
    "augment": ("augment", "Have a model label spans, or write variations of them."),
    "memory": ("memory", "List, search, add and forget what is remembered."),
    "eval": ("eval", "Find the turn at which an agent starts to forget."),
    "serve": ("serve", "Serve the web page, the OTLP receiver and MCP over HTTP."),
    "mcp": ("mcp", "Serve the trace tools and memory over MCP on stdio."),
    "prune": ("prune", "Delete traces by age or by import."),
    "copy": ("copy", "Copy this home's data to database servers."),
}


class LazyCommands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"midfold.cli.{COMMANDS[cmd_name][0]}")
        command = typer.main.get_command(module.app)
        command.name = cmd_name
        return command

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


def new_app() -> typer.Typer:
    """A Typer with plain help, which is quick to print and leaves square brackets alone."""
    return typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


app = new_app()


def print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"midfold {version('midfold')}")
        raise typer.Exit


@app.callback(cls=LazyCommands, no_args_is_help=True)
def midfold(
    version: Annotated[
        bool, typer.Option("--version", callback=print_version, help="Print the version.")
    ] = False,
) -> None:
    """An AI analyst for traces far larger than its model's window."""


def main() -> None:
    gc.set_threshold(50_000)  # Spans and logs come by the thousand, and hold no cycle.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Span text may not fit the terminal's encoding.
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="midfold")
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (MidfoldError, OSError) as error:
        from midfold.cli.output import printable

        print(f"midfold: {printable(str(error))}", file=sys.stderr)
        sys.exit(1)
