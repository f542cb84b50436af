"""What Anthropic requires of the order of messages and blocks. A turn is a role and its blocks."""

import re

from tests.support.provider_wire import require


def of_type(kind, blocks):
    return [block for block in blocks if block["type"] == kind]


def is_servers(block):
    return block["type"].endswith(("_tool_use", "_tool_result", "compaction"))


def check_turns(turns):
    require(
        turns and (turns[0][0] == "user" or of_type("compaction", turns[0][1][:1])),
        'messages: first message must use the "user" role',
    )
    check_blocks(turns)
    check_pairs(turns)
    check_server_tools(turns)
    check_system_messages(turns)
    check_citations(turns)


def check_blocks(turns):
    for index, (role, blocks) in enumerate(turns):
        require(role in ("user", "assistant", "system"), f"messages.{index}: Unexpected {role!r}.")
        require(
            blocks or role == "system",
            f"messages.{index}: all messages must have non-empty content",
        )
        for block in of_type("text", blocks):
            require(block["text"].strip(), "messages: text content blocks must be non-empty")
        for block in of_type("tool_use", blocks):
            require(isinstance(block["input"], dict), "tool_use.input: should be a dictionary")
            require(re.fullmatch(r"[\w-]+", block["id"]), "tool_use.id: should match the pattern")
        for block in of_type("compaction", blocks):
            is_first = block is turns[0][1][0]
            require(is_first or not block.get("signature"), "A signed compaction must come first.")
    ids = [block["id"] for _, blocks in turns for block in of_type("tool_use", blocks)]
    require(len(ids) == len(set(ids)), "messages: `tool_use` ids must be unique")


def check_pairs(turns):
    calls, running = [], set()
    for index, (_, blocks) in enumerate([*turns, ("end", [])]):
        given = of_type("tool_result", blocks)
        results = [block["tool_use_id"] for block in given]
        require(
            set(results) <= {*calls, *running} and len(results) == len(set(results)),
            f"messages.{index}: unexpected `tool_use_id` found in `tool_result` blocks: {results}.",
        )
        require(
            set(calls) <= set(results) and blocks[: len(given)] == given,
            f"messages.{index - 1}: `tool_use` ids were found without `tool_result` blocks "
            f"immediately after: {calls}.",
        )
        running -= set(results)
        running |= {block["tool_use_id"] for block in given if block.get("status") == "running"}
        calls = [block["id"] for block in of_type("tool_use", blocks)]


def check_server_tools(turns):
    """A server's call may stay open over the client's results, but over nothing else it sends."""
    pending = set()
    for index, (role, blocks) in enumerate(turns):
        require(
            not pending or role != "user" or blocks == of_type("tool_result", blocks),
            f"messages.{index}: tool use {pending} was found without a corresponding result",
        )
        for block in blocks:
            if caller := (block.get("caller") or {}).get("tool_id"):
                require(caller in pending, f"messages.{index}: source tool {caller} was not found")
            if block["type"].endswith("_tool_use"):
                pending.add(block["id"])
            elif block["type"].endswith("_tool_result"):
                require(
                    block["tool_use_id"] in pending,
                    f"messages.{index}: unexpected `tool_use_id` in `{block['type']}` blocks",
                )
                pending.remove(block["tool_use_id"])
        require(
            not pending
            or role != "assistant"
            or index == len(turns) - 1
            or of_type("tool_use", blocks),
            f"messages.{index}: tool use {pending} was found without a corresponding result",
        )


def check_system_messages(turns):
    roles = [role for role, _ in turns]
    for index, (role, blocks) in enumerate(turns):
        require(
            role != "system"
            or not blocks
            or (roles[index - 1] == "user" and roles[index + 1 : index + 2] != ["user"]),
            f"messages.{index}: role 'system' must follow a user turn, and precede an assistant "
            "turn or end the array",
        )


def check_citations(turns):
    found = set()
    for block in (block for _, blocks in turns for block in blocks):
        if block["type"] == "web_search_tool_result" and isinstance(block["content"], list):
            found |= {result["url"] for result in block["content"]}
        for citation in block.get("citations") or () if block["type"] == "text" else ():
            require(
                citation["type"] != "web_search_result_location" or citation["url"] in found,
                "Could not find search result for citation index.",
            )
