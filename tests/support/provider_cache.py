"""The strict provider's prompt cache. A prefix is stored only where a request marks it."""

import hashlib

from tests.support.provider_wire import compact, count

MARKS = ("cache_control", "prompt_cache_breakpoint")
LOOKBACK = 20  # blocks, at Anthropic. OpenAI has no such limit.


class Cache:
    def __init__(self):
        self._stored = set()

    def use(self, request):
        """How many of the request's tokens were cached."""
        blocks, is_anthropic = list(blocks_of(request.body)), request.api == "anthropic"
        marks = [n for n, (_, block) in enumerate(blocks) if any(map(block.get, MARKS))]
        if request.body.get("cache_control") or not is_anthropic:
            marks.append(len(blocks) - 1)
        prefixes, sizes, digest = [], [0], hashlib.sha256()
        for role, block in blocks:
            text = compact([role, {key: block[key] for key in sorted(block) if key not in MARKS}])
            digest.update(text.encode())
            prefixes.append(digest.hexdigest())
            sizes.append(sizes[-1] + (count(text) if len(text) < 100_000 else 0))
        reach = LOOKBACK if is_anthropic else len(blocks)
        looked_up = {n for mark in marks for n in range(max(0, mark - reach + 1), mark + 1)}
        hit = max((n + 1 for n in looked_up if prefixes[n] in self._stored), default=0)
        self._stored.update(prefixes[mark] for mark in marks)
        return request.tokens * sizes[hit] // max(1, sizes[-1])


def blocks_of(body):
    """Each block of a request with its role, in the order that the model reads them."""
    yield from (("tool", tool) for tool in body.get("tools") or ())
    system = {"role": "system", "content": body.get("system") or body.get("instructions")}
    messages = body.get("messages") or body["input"]
    for message in [system, *([{"content": messages}] if isinstance(messages, str) else messages)]:
        role, content = message.get("role"), message.get("content") or []
        for part in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            yield role, part | {"type": part["type"].removeprefix("input_")}
        if rest := {key: message[key] for key in message.keys() - {"role", "content"}}:
            yield role, dict(sorted(rest.items()))
