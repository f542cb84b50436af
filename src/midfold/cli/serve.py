"""`midfold serve`: the page, the OTLP receiver and MCP on one port."""

import os
import socket
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer
import uvicorn

from midfold.cli import conversation
from midfold.cli.main import new_app
from midfold.cli.mcp import MaxTokens
from midfold.cli.output import err
from midfold.errors import MidfoldError
from midfold.server.app import create_app
from midfold.server.guard import is_loopback
from midfold.server.mcp_http import DEFAULT_MAX_TOKENS
from midfold.traces.store import open_spans

if TYPE_CHECKING:
    from midfold.agent.models import OpenModel

OTLP_PORT = 4318  # where exporters send by default

app = new_app()


@app.command()
def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free port.")
    ] = OTLP_PORT,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any address but loopback needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(envvar="MIDFOLD_TOKEN", help="The secret that every client must send."),
    ] = None,
    model: conversation.ModelOption = None,
    base_url: conversation.BaseUrlOption = None,
    window: conversation.WindowOption = None,
    mcp_tokens: MaxTokens = DEFAULT_MAX_TOKENS,
) -> None:
    """Serve the web page, the OTLP receiver (/v1/traces) and MCP (/mcp)."""
    if not token and not is_loopback(host):
        raise typer.BadParameter(
            f"{host} can be reached from other machines, so it needs a token. Set MIDFOLD_TOKEN.",
            param_hint="--host",
        )
    if token and not (token.isascii() and token.isprintable() and " " not in token):
        raise typer.BadParameter("use ASCII letters, digits and punctuation.", param_hint="--token")
    with listen(host, port) as listener, open_spans() as store:
        config = uvicorn.Config(
            create_app(store, token, mcp_tokens, partial(load_model, model, base_url, window)),
            log_level="warning",
            ws="none",
            timeout_graceful_shutdown=10,
        )
        name = f"[{host}]" if ":" in host else host
        address = f"http://{name}:{listener.getsockname()[1]}"
        err.print(f"Midfold is at {address}", style="bold", soft_wrap=True)
        err.print(f"Send OTLP/HTTP traces to {address}/v1/traces. Ctrl-C stops.", soft_wrap=True)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def load_model(
    spec: str | None, base_url: str | None, window: int | None
) -> AbstractContextManager["OpenModel"]:
    """Called at the page's first question: the import alone takes a second."""
    from midfold.agent.models import open_model

    return open_model(spec, base_url, window, progress=err)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such address"
        raise MidfoldError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host."
        ) from error
    # Connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
