"""Opens the store that a ClickHouse URL names."""

from midfold.traces.store.base import SpanStore
from midfold.traces.store.clickhouse.address import Address
from midfold.traces.store.clickhouse.collector import CollectorStore
from midfold.traces.store.clickhouse.own import OwnStore
from midfold.traces.store.clickhouse.server import Server


def open_url(url: str) -> SpanStore:
    address = Address.parse(url)
    server = Server(address)
    try:
        table = address.collector_table
        return CollectorStore(server, table) if table else OwnStore(server)
    except BaseException:
        server.close()
        raise
