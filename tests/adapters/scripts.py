"""A scripted model that does what the user's newest message says."""

import re

from tests.support.provider import call, say, together

THINKING = "The order has to be read before I can answer."


def obey(request):
    last = request.last
    if last.role == "tool":
        return say("That is done now.")
    if found := re.search(r"^Read order (\d+)(?:, (\d+) lines)?", newest_words(request), re.M):
        return call("read_order", number=int(found[1]), lines=int(found[2] or 12))
    if found := re.search(r"^Recall (\w+)=(.+)", newest_words(request), re.M):
        return call("recall", **{found[1]: found[2]})
    return say("Noted.")


def think_and_obey(request):
    reply = obey(request)
    return together(reply, text=reply.text, thinking=THINKING)


def newest_words(request):
    """The user's newest message, with any excerpts that came beside it."""
    texts = []
    for message in reversed(request.messages):
        if message.role != "user":
            break
        texts.append(message.text)
    return "\n".join(texts)


def read_orders(driver, numbers, history=(), mode="async"):
    history = list(history)
    for number in numbers:
        history = driver.ask(history, f"Read order {number}", mode)
    return history
