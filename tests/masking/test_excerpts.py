"""An excerpt can hold a credential without its name, so masking has to come before the cut."""

from midfold import Memory, Session
from midfold.masking import mask
from tests.context.histories import reply, user
from tests.masking.forms import S

CONFIG = f"{'Some words. ' * 60}password: {S * 12} zebra-4471 {'More words. ' * 60}"
QUESTION = user("What about zebra-4471?")


def test_a_memory_is_masked_before_it_is_cut_and_keeps_its_id():
    memory = Memory()
    id = memory.remember(CONFIG)
    assert S in mask(str(Session(2_000, memory=memory).fit([QUESTION]).messages))
    sent = str(Session(2_000, memory=memory, mask=mask, name="other").fit([QUESTION]).messages)
    assert id in sent and S not in sent


def test_nothing_cut_from_a_conversation_holds_a_credential():
    history = [user("Hi"), reply("Hello"), user(CONFIG), *[reply("Fine. " * 40), user("On")] * 20]
    history += [reply("Yes"), QUESTION]
    base = Session(600)
    base.fit(history)
    session = Session(600, mask=mask)
    view = session.fit(history)
    assert "zebra-4471" in str(view.messages[:-1]) and S not in str(view.messages)
    for ref in ("m2", "m2.json"):
        assert S in mask(base.recall(ref=ref, offset=800))
        assert all(S not in session.recall(ref=ref, offset=at) for at in range(0, 1_600, 50))
