"""The log's tables, in each of their format versions."""

import json
from collections.abc import Sequence

from midfold.context.core.log import content_hash
from midfold.store.database import Migration, Transaction

# Each table, with its primary key.
TABLES = {
    "log_heads": ("scope", "conversation"),
    "log_positions": ("scope", "conversation", "position"),
    "log_bodies": ("scope", "conversation", "hash"),
    "log_decisions": ("scope", "conversation", "kind", "digest"),
}
# Version 1 did not say whose a log was. Unless the store shows it, its scope starts so.
UNKNOWN_SCOPE = "\x1funknown "
# Follows the scope, before the id of a memory that is kept in another store.
OF_MEMORY = "\x1fmemory "

OF_CONVERSATION = "WHERE scope = ? AND conversation = ?"
_OWNER = "scope TEXT NOT NULL, conversation TEXT NOT NULL"


def tip_of(hashes: Sequence[str]) -> str:
    """What finds a conversation with no name again: its last two messages."""
    return "".join(hashes[-2:])


def _split_into_histories(transaction: Transaction) -> None:
    """Version 1 kept one tree of messages for each name. Its layouts are made anew when needed."""
    sql = "SELECT digest, body FROM log_states WHERE kind = 'label'"
    labels: dict[str, str] = dict(transaction.execute(sql))
    for (name,) in transaction.execute("SELECT DISTINCT conversation FROM log_messages"):
        sql = "SELECT digest, parent, saved_at, body FROM log_messages WHERE conversation = ?"
        tree = {digest: rest for digest, *rest in transaction.execute(sql, [name])}
        leaves = tree.keys() - {parent for parent, _, _ in tree.values()}
        for leaf in sorted(leaves, key=lambda digest: tree[digest][1]):
            chain = [leaf]
            while (parent := tree[chain[-1]][0]) in tree:
                chain.append(parent)
            label = next((labels[digest] for digest in chain if digest in labels), leaf)
            owner = (_scope_of(transaction, name or label) or UNKNOWN_SCOPE + leaf, name or label)
            for table in ("log_heads", "log_positions"):  # A newer branch replaces an older one.
                transaction.execute(f"DELETE FROM {table} {OF_CONVERSATION}", owner)
            bodies = [tree[digest][2] for digest in reversed(chain)]
            hashes = [content_hash(json.loads(body)) for body in bodies]
            transaction.execute(
                "INSERT INTO log_heads VALUES (?, ?, ?, '', ?, ?, ?)",
                [*owner, len(chain), int(bool(name)), tip_of(hashes), tree[leaf][1]],
            )
            transaction.execute_many(
                "INSERT INTO log_positions VALUES (?, ?, ?, ?)",
                [(*owner, *placed) for placed in enumerate(hashes)],
            )
            transaction.execute_many(
                "INSERT INTO log_bodies VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
                [(*owner, *stored) for stored in zip(hashes, bodies, strict=True)],
            )


def _scope_of(transaction: Transaction, conversation: str) -> str | None:
    """Its scope, if memory is in the same store and knows just one conversation of that name."""
    if not transaction.execute("SELECT 1 FROM midfold_format WHERE part = 'memory'"):
        return None
    sql = "SELECT DISTINCT scope FROM memory_entries WHERE conversation = ?"
    scopes = transaction.execute(sql, [conversation])
    return scopes[0][0] if len(scopes) == 1 else None


MIGRATIONS: list[Migration] = [
    [
        """CREATE TABLE log_messages (
            conversation TEXT NOT NULL, digest TEXT NOT NULL, parent TEXT NOT NULL,
            position BIGINT NOT NULL, saved_at DOUBLE PRECISION NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (conversation, digest))""",
        """CREATE TABLE log_states (
            conversation TEXT NOT NULL, digest TEXT NOT NULL, kind TEXT NOT NULL,
            quotes_memory BIGINT NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (conversation, digest, kind))""",
    ],
    [
        f"""CREATE TABLE log_heads ({_OWNER}, length BIGINT NOT NULL, version TEXT NOT NULL,
            is_named BIGINT NOT NULL, tip TEXT NOT NULL, saved_at DOUBLE PRECISION NOT NULL,
            PRIMARY KEY (scope, conversation))""",
        "CREATE INDEX log_heads_by_tip ON log_heads (scope, tip)",
        "CREATE INDEX log_heads_by_name ON log_heads (conversation)",
        f"""CREATE TABLE log_positions ({_OWNER}, position BIGINT NOT NULL, hash TEXT NOT NULL,
            PRIMARY KEY (scope, conversation, position))""",
        f"""CREATE TABLE log_bodies ({_OWNER}, hash TEXT NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (scope, conversation, hash))""",
        f"""CREATE TABLE log_decisions ({_OWNER}, kind TEXT NOT NULL, digest TEXT NOT NULL,
            position BIGINT NOT NULL, saved_at DOUBLE PRECISION NOT NULL, body TEXT NOT NULL,
            PRIMARY KEY (scope, conversation, kind, digest))""",
        _split_into_histories,
        "DROP TABLE log_messages",
        "DROP TABLE log_states",
    ],
]
