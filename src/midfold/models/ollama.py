"""What Ollama's own API says, and its Chat Completions does not: the window, and whether a prompt
fits it. Through Chat Completions it drops the oldest messages of a long prompt without a word."""

import json
from typing import Any

import httpx2

from midfold.models.listing import TIMEOUT_SECONDS, ListedModel
from midfold.models.truncation import overflow_body

LOADING_SECONDS = 300  # as long as Ollama itself waits


def root_of(base_url: str) -> str:
    return base_url.rstrip("/").removesuffix("/v1")


def look_up(name: str, base_url: str, **connection: Any) -> ListedModel | None:
    """None if the server is not Ollama. It settles on a window only when it loads the model."""
    root, asked = root_of(base_url), {"model": name}
    with httpx2.Client(base_url=root, timeout=TIMEOUT_SECONDS, **connection) as client:
        if "version" not in _ask(client, "/api/version"):
            return None
        facts = _ask(client, "/api/show", json=asked).get("model_info") or {}
        _ask(client, "/api/generate", json=asked, timeout=LOADING_SECONDS)
        loaded = _ask(client, "/api/ps").get("models") or ()
    names = (name.lower(), f"{name.lower()}:latest")
    windows = (it.get("context_length") for it in loaded if it.get("name", "").lower() in names)
    return ListedModel.model_construct(
        id=name,
        window=next(windows, None),
        parameters=facts.get("general.parameter_count"),
        server="ollama",
    )


def _ask(client: httpx2.Client, path: str, **options: Any) -> dict[str, Any]:
    try:
        reply = client.request("POST" if options else "GET", path, **options).json()
    except (httpx2.HTTPError, ValueError):
        return {}
    return reply if isinstance(reply, dict) else {}


class WholePromptClient(httpx2.AsyncClient):
    """Has Ollama read each prompt first with cutting forbidden, and gives a refusal in OpenAI's
    words. The request that follows finds its prompt in Ollama's cache."""

    def __init__(self, window: int) -> None:
        super().__init__(timeout=None)
        self._window = window

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        body = json.loads(request.content)
        room = self._window - body.get("max_tokens", 0)
        if len(request.content) > room:  # No token is shorter than a byte.
            url = str(request.url).removesuffix("/v1/chat/completions") + "/api/chat"
            key = {"Authorization": request.headers["Authorization"]}
            trial = self.build_request("POST", url, json=_trial(body), headers=key)
            reply = await super().send(trial)
            tokens = reply.json().get("prompt_eval_count", 0) if reply.is_success else 0
            if tokens > room or (reply.is_error and "context length" in reply.text):
                refusal = {"error": overflow_body(room, tokens or None)}
                return httpx2.Response(400, json=refusal, request=request)
        return await super().send(request, **options)


def _trial(body: dict[str, Any]) -> dict[str, Any]:
    return {
        "model": body["model"],
        "messages": [_native(message) for message in body["messages"]],
        "tools": body.get("tools", []),
        "options": {"num_predict": 1},
        **dict.fromkeys(("stream", "truncate", "shift"), False),
    }


def _native(message: dict[str, Any]) -> dict[str, Any]:
    calls = [
        {**call, "function": {**function, "arguments": json.loads(function["arguments"])}}
        for call in message.get("tool_calls") or ()
        for function in [call["function"]]
    ]
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "\n".join(part.get("text", "") for part in content)
    thinking = message.get("reasoning", "")
    return {**message, "content": content, "tool_calls": calls, "thinking": thinking}
