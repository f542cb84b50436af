"""A throwaway PostgreSQL server on loopback, and fixtures that run a test on each backend."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from midfold.store import open_database

PASSWORD = "throwaway-4tq9"


def server_programs():
    """The folder of `initdb` and `pg_ctl`: on the PATH, or where Debian puts them."""
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].resolve().parent if found else None


class Postgres:
    def __init__(self, programs, folder, fsync):
        self.fsync = fsync
        self.programs = programs
        self.folder = folder
        self.numbers = itertools.count()
        self.account = {}
        if os.name == "posix" and os.geteuid() == 0:  # The server refuses to run as root.
            shutil.chown(folder, "nobody")
            self.account = {"user": "nobody", "extra_groups": []}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        (folder / "password").write_text(PASSWORD)
        (folder / "password").chmod(0o644)
        self.run(
            *("initdb", "--username=midfold", "--pwfile=password", "--auth=scram-sha-256"),
            *("--encoding=UTF8", "--no-locale", "--no-sync"),
        )

    @property
    def url(self):
        return f"postgresql://midfold:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def new_store(self):
        """The URL of an empty schema, which is far quicker to make than a database."""
        name = f"test_{next(self.numbers)}"
        self.administer(f"CREATE SCHEMA {name}")
        return f"{self.url}?options=-csearch_path%3D{name}"

    def administer(self, sql):
        import psycopg

        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(sql)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories='' -c fsync={self.fsync}"
        self.run("pg_ctl", "start", "--wait", "--log=server.log", f"--options={options}")

    def stop(self, mode="immediate"):
        """An immediate stop is a crash: the next start recovers from the WAL."""
        self.run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def run(self, program, *arguments):
        command = [self.programs / program, "--pgdata=data", *arguments]
        result = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, **self.account
        )
        assert result.returncode == 0, result.stdout + result.stderr


@contextmanager
def running_postgres(fsync=True):
    # Not under pytest's own temporary folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="midfold-postgres-") as folder:
        server = Postgres(server_programs(), Path(folder), fsync)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres():
    if server_programs() is None:
        reason = "PostgreSQL's server programs are absent (on Debian: apt install postgresql)"
        if os.environ.get("CI", "").lower() == "true":
            pytest.fail(reason)
        pytest.skip(reason)
    with running_postgres(fsync=False) as server:  # Only a crash of the machine would need it.
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """An empty store, of each backend in turn."""
    if request.param == "sqlite":
        return str(tmp_path / "store.db")
    return request.getfixturevalue("postgres").new_store()


@pytest.fixture
def database(location):
    with closing(open_database(location)) as opened:
        yield opened
