"""Writes stores as a release does, for the tests beside this file. Run it on that release's code:

    mkdir /tmp/release && git archive c56c5d1 | tar -x -C /tmp/release
    PYTHONPATH=/tmp/release/src:/tmp/release python tests/released/make.py NAME.tar.xz

The archive holds `home/`, `library.db` and `log.db`, and `postgres.sql`: a dump of the same three,
each in a schema of that name. The model is a script on loopback.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from midfold import Memory, Session
from midfold.traces.store import open_spans
from midfold.traces.store.base import Annotation
from tests.support.cli import midfold
from tests.support.postgres import running_postgres
from tests.support.provider import Provider, call
from tests.support.specialists import chat, span_id

LOCKERS = {"ada": "ZX-4471", "bo": "QP-9082"}


def run(*arguments, **variables):
    result = midfold(*arguments, env={**os.environ, **variables})
    assert result.returncode == 0, result.stderr


def make_spans():
    spans = [chat(n, f"Order {n} is on its way.") for n in range(5)]
    spans.append(chat(5, "", is_error=True, status_message="PoolTimeout: no free connection"))
    with open_spans() as store:
        store.add(spans, source="orders.json")
        store.annotate(Annotation("tone", s.trace_id, s.span_id, "calm") for s in spans[:2])


def make_home(provider):
    def ask(name, question, replies, *options, **variables):
        provider.script = replies
        model = ["--model", "openai:scripted", "--base-url", provider.openai_url]
        run("ask", question, "--session", name, *model, *options, **variables)

    run("memory", "add", "Priya is on call for payments")
    ask("audit", "What failed?", [f"Span {span_id(5)} found no free connection."])
    ask("audit", "Whom do I page?", [call("search_memory", query="on call"), "Page the rota."])
    delegating = [call("delegate", task="Count the orders."), "Several.", "The orders are fine."]
    ask("review", "Are the orders fine?", delegating, MIDFOLD_SCOPE="team")
    ask("aside", "Is this off the record?", ["It is."], "--no-memory")


def history(opening):
    """Long enough to be folded."""
    messages = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hello!"}]
    for text in [opening, *(f"Parcel {n} went north. " * 12 for n in range(12))]:
        messages += [{"role": "user", "content": text}, {"role": "assistant", "content": "Noted."}]
    return messages


def make_library(library, log):
    for scope, code in LOCKERS.items():
        memory = Memory(library, scope)
        old = memory.remember(f"{scope} sits on the first floor")
        memory.remember(f"{scope} sits on the third floor", supersedes=old)
        session = Session(1_000, store=library, memory=memory, name=f"{scope}-locker")
        session.fit(history(f"My locker code is {code}."))
        # One name in both scopes, whose logs the release kept together.
        session.fork("support").fit([{"role": "user", "content": f"Ticket of {scope}: {code}-T"}])
    memory = Memory(library, "ada")
    memory.index("gate", [{"role": "user", "content": text} for text in ("Keep", "Drop 7731")])
    memory.forget(memory.search("7731")[0].id)
    Session(1_000, store=log, name="plain").fit(history("The gate code is GT-1207."))
    Session(1_000, store=log, memory=memory, name="apart").fit(history("The safe code is SF-5530."))


def make_dump(provider):
    with running_postgres(fsync=False) as server:
        server.administer("CREATE SCHEMA home; CREATE SCHEMA library; CREATE SCHEMA log")
        url = f"{server.url}?options=-csearch_path%3D"
        os.environ["MIDFOLD_STORE"] = f"{url}home"
        make_home(provider)
        make_library(f"{url}library", f"{url}log")
        command = [server.programs / "pg_dump", "--inserts", "--no-owner", server.url]
        lines = subprocess.check_output(command, text=True).splitlines(keepends=True)
    sql = "".join(line for line in lines if not line.startswith("\\"))  # Those are for psql.
    Path("postgres.sql").write_text(sql)


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main(archive):
    with tempfile.TemporaryDirectory() as folder, Provider() as provider:
        os.chdir(folder)
        for name in [name for name in os.environ if name.startswith(("MIDFOLD_", "OPENAI_"))]:
            del os.environ[name]
        os.environ |= {"MIDFOLD_HOME": f"{folder}/home", "OPENAI_API_KEY": "test"}
        make_spans()
        make_home(provider)
        make_library("library.db", "log.db")
        make_dump(provider)
        with tarfile.open(archive, "w:xz") as tar:
            for path in sorted(Path().iterdir()):
                tar.add(path, filter=without_owner)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
