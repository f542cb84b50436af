"""What a message costs in a request."""

from midfold.formats.message import Message
from midfold.text.tokens import Count

MESSAGE_TOKENS = 4  # the role and delimiters around each message, call and result


def message_tokens(message: Message, count: Count) -> int:
    texts = (
        *message.pieces,
        *(call.name for call in message.calls),
        message.opaque,
        message.summary,
    )
    frames = max(1, len(message.calls) + len(message.results))
    unread = message.media_tokens + message.sealed_tokens
    return MESSAGE_TOKENS * frames + unread + sum(count(t) for t in texts if t)
