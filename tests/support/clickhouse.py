"""The real ClickHouse engine, through chdb, behind the HTTP interface that a server has."""

import base64
import tempfile
import threading
from collections import defaultdict
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, urlsplit

import pytest

PASSWORD = "s3cr/et@#pw"
TRANSPORT = {
    *("query", "query_id", "wait_end_of_query", "client_protocol_version", "database"),
    *(
        "enable_http_compression",
        "send_progress_in_http_headers",
        "http_headers_progress_interval_ms",
    ),
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        options, body = dict(parse_qsl(urlsplit(self.path).query)), self.body()
        credentials = base64.b64decode(self.headers["Authorization"].split()[1]).decode()
        if credentials.partition(":")[2] != PASSWORD:  # A careless proxy might echo it like this.
            return self.answer(403, f"Code: 516. DB::Exception: {credentials} is wrong".encode())
        settings = [f"{name} = '{options[name]}'" for name in sorted(options.keys() - TRANSPORT)]
        if credentials.startswith("readonly"):
            settings.append(f"readonly = {credentials[len('readonly')]}")
        try:
            with self.server.session(*settings) as session:
                content = self.run(session, options.get("query", ""), body)
        except RuntimeError as error:
            return self.answer(500, str(error).encode())
        return self.answer(200, content)

    def run(self, session, query, body):
        if body.startswith(b"INSERT INTO") and b"FORMAT Native\n" in body:
            query, _, body = body.partition(b"\n")
            query = query.decode()
        if query.startswith("INSERT INTO"):
            with tempfile.NamedTemporaryFile() as file:
                file.write(body)
                file.flush()
                session.query(query.replace(" FORMAT ", f" FROM INFILE '{file.name}' FORMAT "))
            return b""
        return session.query(query + body.decode(), "TabSeparated").bytes()

    def body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        body = b"".join(chunks)
        if self.headers["Content-Encoding"] == "lz4":
            import lz4.frame

            frames = []
            while body:
                frame, used = lz4.frame.decompress(body, return_bytes_read=True)
                frames.append(frame)
                body = body[used:]
            return b"".join(frames)
        return body

    def answer(self, status, content):
        self.send_response(status)
        if status != 200:
            self.send_header("X-ClickHouse-Exception-Code", content.split()[1].decode().strip("."))
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class ClickHouse(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.idle = str(folder), defaultdict(list)

    @contextmanager
    def session(self, *settings):
        """Making one costs more than most requests, so it is kept for others like it."""
        import chdb

        try:
            session = self.idle[settings].pop()
        except IndexError:
            session = chdb.connect(self.folder)
            for setting in settings:
                session.query(f"SET {setting}")
        try:
            yield session
        finally:
            self.idle[settings].append(session)

    def server_close(self):
        super().server_close()
        for sessions in self.idle.values():
            for session in sessions:
                session.close()

    def url(self, database, user="default", password=PASSWORD):
        credentials = f"{user}:{quote(password, safe='')}"
        return f"clickhouse://{credentials}@127.0.0.1:{self.server_port}/{database}"


@contextmanager
def clickhouse_server(folder):
    """A process can run one engine at a time, so leave this before starting another."""
    chdb = pytest.importorskip("chdb")
    pytest.importorskip("clickhouse_connect")
    with (
        closing(chdb.connect(str(folder))) as session,
        ClickHouse(folder) as server,
    ):
        server.run = session.query
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
