"""What `ask`, `chat` and `demo` share: their options, and setting up an analyst."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from midfold import home
from midfold.cli.choice import TraceOptions
from midfold.cli.output import err, warn

if TYPE_CHECKING:
    from midfold.analyst.analyst import Analyst


def _check_model(spec: str | None) -> str | None:
    if spec not in (None, "local") and not str(spec).partition(":")[2]:
        raise typer.BadParameter("Use local, local:FILE.gguf or PROVIDER:NAME.")
    return spec


Paths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[PATH...]",
        help="Trace files or folders to import. The conversation is then about these only.",
    ),
]
SessionOption = Annotated[
    str | None,
    typer.Option("--session", metavar="NAME", help="The conversation to start or resume."),
]
ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="MODEL",
        callback=_check_model,
        help="local, local:FILE.gguf or PROVIDER:NAME. Default: MIDFOLD_MODEL, else local.",
    ),
]
BaseUrlOption = Annotated[
    str | None,
    typer.Option("--base-url", metavar="URL", help="A compatible server, for --model openai:NAME."),
]
WindowOption = Annotated[
    int | None,
    typer.Option("--window", metavar="TOKENS", min=1024, help="The size of the model's window."),
]
NoMemoryFlag = Annotated[
    bool, typer.Option("--no-memory", help="Neither read nor write long-term memory.")
]


@contextmanager
def open_analyst(
    options: TraceOptions,
    session: str | None,
    model: str | None,
    base_url: str | None,
    window: int | None,
    no_memory: bool,
) -> Iterator["Analyst"]:
    """A bad name or path is reported before the model is loaded, which takes far longer."""
    from midfold.analyst.analyst import Analyst, Workspace
    from midfold.analyst.conversations import Conversations
    from midfold.memory.settings import open_memory
    from midfold.models import open_model
    from midfold.store import open_database
    from midfold.traces.analysis.changes.choice import Groups, choose_again
    from midfold.traces.store import open_spans

    with ExitStack() as stack:
        spans = stack.enter_context(open_spans())
        database = stack.enter_context(closing(open_database(home.store_location())))
        choice = options.imported(spans)
        if not spans.totals().spans:
            warn("No traces are stored yet. Name a trace file, or run `midfold import PATH`.")
        conversations = Conversations(database)
        conversation = conversations.open(session, choice.trace_ids, remembers=not no_memory)
        if not options.only_adds_traces:
            earlier = Groups(*map(_as_set, (conversation.trace_ids, conversation.baseline_ids)))
            groups = choose_again(spans, choice, earlier)
            conversations.regroup(conversation.name, groups.trace_ids, groups.baseline_ids)
        opened = stack.enter_context(open_model(model, base_url, window, progress=err))
        yield Analyst(Workspace(opened, spans, database, open_memory(database)), conversation.name)


def _as_set(trace_ids: tuple[str, ...] | None) -> set[str] | None:
    return None if trace_ids is None else set(trace_ids)
