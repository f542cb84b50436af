"""A store in memory's first format opens whole."""

from midfold import Memory
from midfold.memory import Entry
from midfold.memory.repository import VERSION_1, analyse
from midfold.store.database import Document
from tests.support.messages import chat

SAID, KEPT = 2**36, 2**37
HISTORY = chat("Why is checkout slow?", "The pool is full.", "My key is sk-4417zz", "Noted.")


def message(position):
    role, text = HISTORY[position]["role"], HISTORY[position]["content"]
    place = {"conversation": "monday", "position": position}
    return Entry(kind="message", text=text, source=role, scope="shop", **place)


def test_entries_their_index_and_what_was_forgotten_all_carry_over(database):
    finding = Entry(kind="finding", text="Pool full", source="agent", scope="shop")
    entries = {SAID: message(0), SAID + 1: message(1), SAID + 3: message(3), KEPT: finding}
    index = database.text_index("memory")
    database.migrate("memory", [[*VERSION_1, *index.schema]])

    def fill(transaction):
        shelves = [("said", SAID, SAID + 4), ("kept", KEPT, KEPT + 1)]
        transaction.execute_many("INSERT INTO memory_shelves VALUES ('shop', ?, ?, ?)", shelves)
        transaction.execute(
            "INSERT INTO memory_forgotten VALUES ('shop', 'monday', ?)", [message(2).id]
        )
        for key, entry in entries.items():
            found = analyse(entry)
            details = '["why?", ["a1"], []]' if entry is finding else None
            transaction.execute(
                "INSERT INTO memory_entries "
                "VALUES (?, 'shop', ?, ?, ?, ?, ?, ?, NULL, 0, ?, ?, ?, ?)",
                [
                    *(key, entry.id, entry.kind, entry.source, entry.date.isoformat()),
                    *(entry.conversation, entry.position, found.terms, found.ids, details),
                    entry.text.encode(),
                ],
            )
            index.add(transaction, [Document(key, found.terms, found.ids)])

    database.write(fill)
    memory = Memory(database, "shop")
    memory.index("monday", [*HISTORY, *chat("Thanks")])

    assert [memory.get(entries[key].id) for key in (SAID, SAID + 3)] == [
        entries[SAID],
        entries[SAID + 3],
    ]
    assert memory.get(finding.id).span_ids == ("a1",)
    assert [len(memory.search(query)) for query in ("pool", "sk-4417zz", "thanks")] == [2, 0, 1]
    assert memory.holds("monday", HISTORY)
    assert not memory.holds("monday", [*HISTORY, *chat("Someone else's request")])
