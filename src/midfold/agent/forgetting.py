"""Removes a conversation from every place that holds its words."""

from midfold.agent.conversations import Conversations
from midfold.agent.models import prompt_cache
from midfold.memory import Memory
from midfold.store.database import Database
from midfold.store.log import LogStore


def forget_conversation(database: Database, memory: Memory, name: str) -> int:
    """Its subagents' go too. Returns how many entries of memory went."""
    for each in Conversations(database).delete(name):
        LogStore(database).forget(each)
    prompt_cache.clear()
    return memory.forget(conversation=name)  # Last, since it wipes the file of deleted rows.
