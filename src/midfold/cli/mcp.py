"""`midfold mcp`: the trace tools and memory, over stdio."""

import asyncio
import sys
from contextlib import suppress
from typing import Annotated

import typer

from midfold.cli.main import new_app
from midfold.cli.output import err
from midfold.server.mcp_http import DEFAULT_MAX_TOKENS

MaxTokens = Annotated[
    int,
    typer.Option(
        "--mcp-tokens",
        envvar="MIDFOLD_MCP_TOKENS",
        min=1_000,
        metavar="N",
        help="The most tokens in one MCP reply.",
    ),
]

app = new_app()


@app.command()
def mcp(max_tokens: MaxTokens = DEFAULT_MAX_TOKENS) -> None:
    """Serve the trace tools and memory to an MCP client, over stdio. It needs no model."""
    from midfold.memory.settings import open_memory
    from midfold.server.mcp import mcp_server, serve_stdio
    from midfold.traces.store import open_spans

    if sys.stdin.isatty():
        err.print("Waiting for an MCP client, which usually starts this command. Ctrl-D stops.")
    with open_spans() as store, open_memory() as memory, suppress(KeyboardInterrupt):
        asyncio.run(serve_stdio(mcp_server(store, memory, max_tokens)))
