"""A scripted model that does what the user's newest message says."""

import re

from tests.support.provider import call, say, together

THINKING = "The order has to be read before I can answer."


def obey(request):
    last = request.last
    if last.role == "tool":
        return say("That is done now.")
    words = last.text.splitlines()[-1]  # Notes may have been joined to the message, ahead of it.
    if found := re.match(r"Read order (\d+)(?:, (\d+) lines)?", words):
        return call("read_order", number=int(found[1]), lines=int(found[2] or 12))
    if found := re.match(r"Recall (\w+)=(.+)", words):
        return call("recall", **{found[1]: found[2]})
    return say("Noted.")


def think_and_obey(request):
    reply = obey(request)
    return together(reply, text=reply.text, thinking=THINKING)


def read_orders(driver, numbers, history=(), mode="async"):
    history = list(history)
    for number in numbers:
        history = driver.ask(history, f"Read order {number}", mode)
    return history
