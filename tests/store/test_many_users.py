"""Several users of one service, doing everything in any order.

Each message and note holds a code of its own, so any text shows whose it is and where it is from.
"""

import asyncio
import itertools
import re
from dataclasses import dataclass, field

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from pydantic_ai import Agent
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models.function import FunctionModel

from midfold import Memory, Session
from midfold.adapters.pydantic_ai import Midfold
from midfold.store import open_database

BUDGET = 900
USERS = ("ada", "bo")
NAMES = ("support", "billing")
QUESTION = "What is my locker code?"
CODE = re.compile(r"(?:ada|bo)-\d{5}")

users, names = st.sampled_from(USERS), st.sampled_from(NAMES)


def user_says(text):
    return {"role": "user", "content": text}


def reply(text):
    return {"role": "assistant", "content": text}


@dataclass
class Thread:
    """A conversation as the app keeps it. All open alike."""

    history: list = field(default_factory=lambda: [user_says("Hello."), reply("Hello!")])
    session: Session | None = None
    logged: dict = field(default_factory=dict)  # the position of each code that its log must hold


class Service(RuleBasedStateMachine):
    def __init__(self, memory_store, log_store):
        super().__init__()
        self.stores = (memory_store, log_store)
        self.numbers = itertools.count(70_001)
        self.threads = {(u, name): Thread() for u in USERS for name in (*NAMES, None)}
        self.kept = {user: set() for user in USERS}
        self.forgotten = set()
        self.open()

    def open(self):
        opened = {store: open_database(store) for store in set(self.stores)}
        self.databases = [opened[store] for store in self.stores]
        self.memory = Memory(self.databases[0])
        self.base = Session(BUDGET, store=self.databases[1], memory=self.memory)

    def teardown(self):
        for database in self.databases:
            database.close()

    def new_session(self, user, name):
        memory = Memory(self.databases[0], user)
        return Session(BUDGET, store=self.databases[1], memory=memory, name=name)

    def new_code(self, user):
        code = f"{user}-{next(self.numbers)}"
        self.kept[user].add(code)
        return code

    def check(self, shown, user, history=()):
        """What the app itself sends again may be shown, forgotten or not."""
        codes = set(CODE.findall(str(shown)))
        assert all(code.startswith(user) for code in codes), f"{user} saw {codes}"
        assert not codes & self.forgotten - set(CODE.findall(str(history)))

    def through_adapter(self, user, name, history):
        sent = []

        def model(messages, info):
            sent.extend(messages)
            return ModelResponse([TextPart("Noted.")])

        rebuilt = [
            ModelRequest([UserPromptPart(each["content"])])
            if each["role"] == "user"
            else ModelResponse([TextPart(each["content"])])
            for each in history[:-1]
        ]
        midfold = Midfold(self.base, scope=lambda run: run.deps)
        agent, prompt = Agent(FunctionModel(model), capabilities=[midfold]), history[-1]["content"]
        asyncio.run(agent.run(prompt, message_history=rebuilt, conversation_id=name, deps=user))
        return sent

    @rule(
        user=users,
        name=st.sampled_from([*NAMES, None]),
        way=st.sampled_from(["open", "new", "fork", "adapter"]),
    )
    def fit(self, user, name, way):
        thread, code = self.threads[user, name], self.new_code(user)
        thread.history.append(user_says(f"My locker code is {code}. Which did I give before?"))
        if way == "adapter":
            thread.session, shown = None, self.through_adapter(user, name, thread.history)
        else:
            if way == "fork":
                thread.session = self.base.fork(name, scope=user)
            elif way == "new" or thread.session is None:
                thread.session = self.new_session(user, name)
            shown = thread.session.fit(thread.history).messages
        self.check(shown, user, thread.history)
        assert code in str(shown)
        thread.logged[code] = len(thread.history) - 1
        thread.history.append(reply("It is written down, with great care. " * 30))

    @rule(user=users, name=st.sampled_from([*NAMES, None]))
    def recall(self, user, name):
        thread = self.threads[user, name]
        session = thread.session or self.new_session(user, name)
        for arguments in ({"query": "locker code"}, {"ref": "m2"}):
            self.check(session.recall(**arguments), user, thread.history)

    @rule(user=users)
    def ask_afresh(self, user):
        self.check(self.base.fork(scope=user).fit([user_says(QUESTION)]).messages, user)

    @rule()
    def ask_as_nobody(self):
        session = self.base.fork()
        shown = [session.recall(query="locker"), session.fit([user_says(QUESTION)]).messages]
        assert not CODE.search(str([*shown, session.recall(query="locker")]))

    @rule(user=users)
    def remember(self, user):
        self.memory.in_scope(user).remember(f"The spare locker code is {self.new_code(user)}")

    @precondition(lambda self: any(self.kept.values()))
    @rule(data=st.data())
    def forget_entry(self, data):
        code = data.draw(st.sampled_from(sorted(set().union(*self.kept.values()))))
        user = code.partition("-")[0]
        memory = self.memory.in_scope(user)
        assert memory.forget(next(e.id for e in memory.entries() if code in e.text))
        self.mark_forgotten(user, {code})

    @rule(user=users, name=names)
    def forget_conversation(self, user, name):
        self.memory.in_scope(user).forget(conversation=name)
        self.mark_forgotten(user, set(CODE.findall(str(self.threads[user, name].history))))
        self.threads[user, name] = Thread()

    def mark_forgotten(self, user, codes):
        self.kept[user] -= codes
        self.forgotten |= codes
        for name in NAMES:
            logged = self.threads[user, name].logged
            restored = self.new_session(user, name)
            for code in codes & set(logged):
                assert code not in restored.recall(ref=f"m{logged.pop(code)}")

    @rule(user=users, name=names)
    def erase(self, user, name):
        self.base.fork(scope=user).erase(name)
        assert not CODE.search(self.new_session(user, name).recall(ref="m2"))
        self.threads[user, name].logged.clear()

    @rule()
    def restart(self):
        self.teardown()
        self.open()
        for thread in self.threads.values():
            thread.session = None

    @invariant()
    def memory_holds_what_was_acknowledged_and_nothing_else(self):
        for user in USERS:
            texts = [entry.text for entry in self.memory.in_scope(user).entries()]
            assert set(CODE.findall(str(texts))) == self.kept[user]

    @invariant()
    def each_log_can_be_read_back(self):
        for user, name in itertools.product(USERS, NAMES):
            for code, position in self.threads[user, name].logged.items():
                assert code in self.base.fork(name, scope=user).recall(ref=f"m{position}")


@pytest.mark.parametrize("is_log_apart", [False, True])
@pytest.mark.parametrize("backend", ["sqlite", "postgres"])
def test_nothing_crosses_nothing_is_lost_and_the_forgotten_stays_so(
    backend, is_log_apart, request, tmp_path
):
    numbers = itertools.count()

    def new_store():
        if backend == "postgres":
            return request.getfixturevalue("postgres").new_store()
        return tmp_path / f"{next(numbers)}.db"

    def service():
        store = new_store()
        return Service(store, new_store() if is_log_apart else store)

    runs = 10 if backend == "sqlite" else 4  # Only the SQL differs, and it is far slower.
    run_state_machine_as_test(service, settings=settings(max_examples=runs, stateful_step_count=30))
