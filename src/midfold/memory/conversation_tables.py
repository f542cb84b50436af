"""The tables of the analyst's saved conversations, in each format version."""

from midfold.context.names import DEFAULT_SCOPE
from midfold.store.database import Database, Migration, Transaction

TURN_COLUMNS = ("question", "answer", "error", "events", "messages")  # each holds JSON


def migrate_conversations(database: Database) -> None:
    database.migrate("conversations", _MIGRATIONS)


def _assign_scopes(transaction: Transaction) -> None:
    """Version 1 had no scopes: a conversation goes to the one whose memory holds it."""
    rows = transaction.execute("SELECT name, parent FROM saved_names_v1")
    parents: dict[str, str | None] = dict(rows)
    held: dict[str, str] = {}
    if transaction.execute("SELECT 1 FROM midfold_format WHERE part = 'memory'"):
        sql = "SELECT conversation, scope FROM memory_entries GROUP BY 1, 2 ORDER BY min(key) DESC"
        held = dict(transaction.execute(sql))

    def scope_of(name: str) -> str:
        parent = parents.get(name)
        return scope_of(parent) if parent else held.get(name, DEFAULT_SCOPE)

    transaction.execute_many(
        "INSERT INTO saved_conversations SELECT ?, *, NULL FROM saved_names_v1 WHERE name = ?",
        [(scope_of(name), name) for name in parents],
    )


_MIGRATIONS: list[Migration] = [
    [
        """CREATE TABLE saved_conversations (
            name TEXT PRIMARY KEY, parent TEXT, created DOUBLE PRECISION NOT NULL,
            trace_ids TEXT, remembers BIGINT NOT NULL)""",
        """CREATE TABLE saved_turns (
            id TEXT PRIMARY KEY, conversation TEXT NOT NULL, number BIGINT NOT NULL,
            updated DOUBLE PRECISION NOT NULL, question TEXT NOT NULL, status TEXT NOT NULL,
            answer TEXT NOT NULL, error TEXT NOT NULL, events TEXT NOT NULL, messages TEXT NOT NULL,
            UNIQUE (conversation, number))""",
    ],
    [
        "ALTER TABLE saved_conversations RENAME TO saved_names_v1",
        "ALTER TABLE saved_turns RENAME TO saved_turns_v1",
        """CREATE TABLE saved_conversations (
            scope TEXT NOT NULL, name TEXT NOT NULL, parent TEXT, created DOUBLE PRECISION NOT NULL,
            trace_ids TEXT, remembers BIGINT NOT NULL, baseline_ids TEXT,
            PRIMARY KEY (scope, name))""",
        """CREATE TABLE saved_turns (
            id TEXT PRIMARY KEY, scope TEXT NOT NULL, conversation TEXT NOT NULL,
            number BIGINT NOT NULL, updated DOUBLE PRECISION NOT NULL, status TEXT NOT NULL,
            question TEXT NOT NULL, answer TEXT NOT NULL, error TEXT NOT NULL, events TEXT NOT NULL,
            messages TEXT NOT NULL, UNIQUE (scope, conversation, number))""",
        _assign_scopes,
        """INSERT INTO saved_turns SELECT
            id, scope, name, number, updated, status, question, answer, error, events, messages
            FROM saved_turns_v1 JOIN saved_conversations ON name = conversation""",
        "DROP TABLE saved_names_v1",
        "DROP TABLE saved_turns_v1",
        "CREATE INDEX saved_conversations_by_parent ON saved_conversations (scope, parent)",
    ],
]
