"""Seeded runs of a repair desk. Its last call needs ids that lie among many other values, in
results that no request refers to, so only a policy that ranks values well can supply them."""

import json
import random

from tests.evals.recordings import exchange

WORDS = ["amber", "birch", "cobalt", "denim", "ebony", "flint", "garnet", "hazel", "indigo", "jade"]
TRAITS = ["colour", "finish", "lining", "trim", "strap", "casing", "handle", "base", "lid", "rim"]
FIGURES = ["price", "width", "height", "depth", "weight", "watts", "rating", "volume"]
SMALL_TALK = ["Is it raining there?", "How long have you been open?", "Do you sell gift cards?"]


def repair_run(seed):
    chance = random.Random(seed)
    messages = [{"role": "system", "content": "You book repairs."}]

    def say(role, text):
        messages.append({"role": role, "content": text})

    def use(tool, arguments, **ids):
        fields = [*ids.items(), *((trait, chance.choice(WORDS)) for trait in TRAITS)]
        fields += [(figure, round(chance.uniform(1, 900), 2)) for figure in FIGURES]
        result = json.dumps(dict(chance.sample(fields, len(fields))))
        messages.extend(exchange("openai", f"c{len(messages)}", tool, arguments, result))

    kinds = ("account", "device", "warranty", "slot")
    ids = {f"{kind}_id": f"{kind[:2]}_{chance.randrange(10**6, 10**7)}" for kind in kinds}
    say("user", "My kettle is broken. I am Ana Silva.")
    for key, value in ids.items():
        use("look_up", {"what": key[0]}, **{key: value})
    say("assistant", "I have found everything.")
    for number in range(12):
        say("user", chance.choice(SMALL_TALK))
        use("browse", {"page": number})
        say("assistant", "I am afraid that I cannot tell.")
    say("user", "Fine, go ahead.")
    use("book", ids)
    return messages
