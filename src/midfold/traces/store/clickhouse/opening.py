"""Opens the store that a ClickHouse URL names."""

from midfold.traces.store.clickhouse.address import Address
from midfold.traces.store.clickhouse.collector import CollectorStore
from midfold.traces.store.clickhouse.own import OwnStore
from midfold.traces.store.clickhouse.server import ClickHouseServer
from midfold.traces.store.span_store import SpanStore


def open_url(url: str) -> SpanStore:
    address = Address.parse(url)
    server = ClickHouseServer(address)
    try:
        table = address.collector_table
        return CollectorStore(server, table) if table else OwnStore(server)
    except BaseException:
        server.close()
        raise
