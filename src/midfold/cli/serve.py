"""`midfold serve`: the page, the OTLP receiver and MCP on one port, and gRPC on another."""

import gc
import os
import socket
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer
import uvicorn

from midfold.cli import conversation
from midfold.cli.main import new_app
from midfold.cli.mcp import MaxTokens
from midfold.cli.output import err, warn
from midfold.errors import MidfoldError
from midfold.server.access import is_loopback
from midfold.server.app import create_app
from midfold.server.mcp_http import DEFAULT_MAX_TOKENS
from midfold.server.receiver import Receiver
from midfold.traces.store import open_spans

if TYPE_CHECKING:
    from midfold.models import OpenModel

OTLP_PORT, GRPC_PORT = 4318, 4317  # where exporters send by default

app = new_app()


@app.command()
def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free port.")
    ] = OTLP_PORT,
    grpc_port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="For OTLP over gRPC.")
    ] = GRPC_PORT,
    no_grpc: Annotated[bool, typer.Option("--no-grpc", help="Take OTLP over HTTP only.")] = False,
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
    """Serve the web page, the OTLP receiver (HTTP and gRPC) and MCP (/mcp)."""
    if not token and not is_loopback(host):
        raise typer.BadParameter(
            f"{host} can be reached from other machines, so it needs a token. Set MIDFOLD_TOKEN.",
            param_hint="--host",
        )
    if token and not (token.isascii() and token.isprintable() and " " not in token):
        raise typer.BadParameter("use ASCII letters, digits and punctuation.", param_hint="--token")
    with listen(host, port) as listener, open_spans() as store:
        grpc = partial(listen_for_grpc, listener.getsockname()[0], grpc_port, token)
        opener = partial(load_model, model, base_url, window)
        config = uvicorn.Config(
            create_app(store, token, mcp_tokens, opener, nullcontext if no_grpc else grpc),
            log_level="warning",
            ws="none",
            timeout_graceful_shutdown=10,
        )
        address = f"http://{address_of(host, listener.getsockname()[1])}"
        err.print(f"Midfold is at {address}", style="bold", soft_wrap=True)
        err.print(f"Send OTLP/HTTP traces and logs to {address}. Ctrl-C stops.", soft_wrap=True)
        gc.freeze()  # What is loaded by now stays, so no collection need look at it.
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def listen_for_grpc(
    host: str, port: int, token: str | None, receiver: Receiver
) -> AbstractAsyncContextManager[None]:
    from midfold.server.receiver_grpc import serving_grpc

    def report(bound: int | None) -> None:
        if bound:
            err.print(f"Send OTLP/gRPC to {address_of(host, bound)}.", soft_wrap=True)
        else:
            warn(f"OTLP over gRPC is off: port {port} is taken or closed. Try another --grpc-port.")

    return serving_grpc(receiver, token, address_of(host, port), report)


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def load_model(
    spec: str | None, base_url: str | None, window: int | None
) -> AbstractContextManager["OpenModel"]:
    """Called at the page's first question: the import alone takes a second."""
    from midfold.models import open_model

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
