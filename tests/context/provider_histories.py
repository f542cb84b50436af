"""Seeded histories with server tools, state and media.

A history is a list of messages with SEND wherever an agent would make a request.
"""

import base64
import itertools
import json
import random

from tests.context.histories import reply, system, tool_step, user

SEND = object()
WORDS = ["cart", "order", "queue", "shard", "retry", "cache", "region", "quota", "9f3a77c1", "é漢"]
TEXTS = [" ".join(random.Random(n).choices(WORDS, k=n)) + "." for n in (3, 8, 20, 45, 90, 200, 900)]
PNG = "iVBORw0KGgo="
PDF = base64.b64encode(b"%PDF-1.4\n<</Type/Page>>").decode()
SEALED = "gAAA" * 150


def text(words):
    return {"type": "text", "text": words}


def block(kind, **fields):
    return {"type": kind, **fields}


def inline(kind, media_type, data):
    return block(kind, source=block("base64", media_type=media_type, data=data))


class Writer:
    """Each public method of a subclass adds one kind of episode to the turn."""

    def __init__(self, rng):
        self.rng, self.messages, self._ids = rng, [], itertools.count()
        self.kept = []  # what every later view must hold, whole

    def _id(self, prefix):
        return f"{prefix}_{next(self._ids)}"

    def _words(self, longest=None):
        return self.rng.choice(TEXTS[:longest])

    def _add(self, *messages):
        self.messages += messages

    def _keep(self, value, replaces=None):
        self.kept.append((sum(m is not SEND for m in self.messages), value, replaces))
        return value

    def history(self):
        episodes = [getattr(self, name) for name in sorted(vars(type(self))) if name[0] != "_"]
        self._open()
        for turn in range(self.rng.randint(2, 4)):
            asked = f"Question {turn}: {self._words(4)}"
            self._add(user(self._with_media(asked) if self.rng.random() < 0.25 else asked))
            for episode in self.rng.choices(episodes, k=self.rng.randint(1, 3)):
                if episode() == "aborted":
                    break
            else:
                self._add(SEND, reply(self._words(6)))
        return [*self.messages, user("And now?"), SEND]

    def _open(self):
        self._add(system("Be exact."))


class Chat(Writer):
    def _with_media(self, words):
        media = [
            block("image_url", image_url={"url": f"data:image/png;base64,{PNG}", "detail": "low"}),
            block("file", file={"file_data": f"data:application/pdf;base64,{PDF}"}),
            block("input_audio", input_audio={"data": "AAAA" * 9_000, "format": "wav"}),
        ]
        return [text(words), *self.rng.choices(media, k=self.rng.randint(1, 6))]

    def tools(self):
        self._add(SEND, *tool_step([self._words(), self._words()], key=self._id("call")))

    def instruction(self):
        self._add(self._keep({"role": "developer", "content": f"Keep to {self._id('rule')}."}))


class Anthropic(Writer):
    def _open(self):
        if self.rng.random() < 0.15:
            summary = block("compaction", content=self._words(4), signature="sig")
            self._add(reply([self._keep(summary, "compaction")]))

    def _with_media(self, words):
        media = [inline("image", "image/png", PNG), inline("document", "application/pdf", PDF)]
        return [*self.rng.choices(media, k=self.rng.randint(1, 4)), text(words)]

    def _use(self, **fields):
        return block("tool_use", id=self._id("toolu"), name="log", input={"q": "x"}, **fields)

    def _answer(self, use, **fields):
        content = self._with_media("Seen.") if self.rng.random() < 0.2 else self._words()
        return block("tool_result", tool_use_id=use["id"], content=content, **fields)

    def _served(self, name=None):
        """A server's call and its result."""
        id, words, url = self._id("srvtoolu"), self._words(), f"https://example.com/{self._id('p')}"
        page = self.rng.choice(
            [inline("document", "text/plain", words), inline("document", "application/pdf", PDF)]
        )
        page["source"]["type"] = "base64" if page["source"]["data"] == PDF else "text"
        hit = block("web_search_result", url=url, title="A page", encrypted_content=SEALED)
        ran = {"content": [], "return_code": 0, "stderr": self._words(3)}
        contents = {
            "web_search": [
                [hit] * 8,
                block("web_search_tool_result_error", error_code="unavailable"),
            ],
            "web_fetch": [block("web_fetch_result", url=url, content=page)],
            "code_execution": [
                block("code_execution_result", stdout=words, **ran),
                block("encrypted_code_execution_result", encrypted_stdout=SEALED * 9, **ran),
            ],
            "bash_code_execution": [block("bash_code_execution_result", stdout=words, **ran)],
            "text_editor_code_execution": [
                block("text_editor_code_execution_view_result", content=words, file_type="text"),
                block("text_editor_code_execution_view_result", content=PNG, file_type="image"),
            ],
            "advisor": [
                block("advisor_result", text=words),
                block("advisor_redacted_result", encrypted_content=SEALED * 9),
            ],
            "mcp": [words, [text(words), inline("image", "image/png", PNG)]],
        }
        name = name or self.rng.choice(list(contents))
        use = block("server_tool_use", id=id, name=name, input={"query": self._words(6)})
        if name == "mcp":
            use |= {"type": "mcp_tool_use", "server_name": "docs"}
        content = self.rng.choice(contents[name])
        return use, block(f"{name}_tool_result", tool_use_id=id, content=content)

    def _step(self, *blocks, **fields):
        use = self._use(**fields)
        self._add(SEND, reply([*blocks, use]), user([self._answer(use)]))

    def tools(self):
        self._step(text(self._words(4)))

    def server_tool(self):
        self._step(*self._served(), text("Found it."))

    def cited_search(self):
        use, result = self._served("web_search")
        if isinstance(result["content"], list):
            place = {"url": result["content"][0]["url"], "title": "A page", "encrypted_index": "e"}
            citations = [block("web_search_result_location", cited_text="So.", **place)]
            self._step(use, result, text("It says so.") | {"citations": citations})
            self._step(text("As it said.") | {"citations": citations})

    def results_in_the_next_reply(self):
        results = []
        for _ in range(self.rng.randint(1, 4)):
            use, result = self._served()
            self._step(*results, use)
            results = [result]
        self._step(*results)

    def calls_from_code(self):
        use, result = self._served("code_execution")
        caller = block("code_execution_20250825", tool_id=use["id"])
        for number in range(self.rng.randint(1, 5)):
            self._step(*([] if number else [use]), caller=caller)
        self._step(result)

    def paused(self):
        use, result = self._served()
        self._add(SEND, reply([text("Looking."), use]))
        self._step(result)

    def interrupted(self):
        self._add(SEND, reply([self._served()[0], self._use()]))
        return "aborted"

    def running(self):
        use, wait = self._use(), self._use()
        self._add(SEND, reply([use]), user([self._answer(use, status="running")]))
        self._step()
        self._add(SEND, reply([wait]), user([self._answer(wait), self._answer(use)]))

    def compaction(self):
        self._add(SEND)
        summary = self._keep(block("compaction", content=self._words(4)), "compaction")
        use = self._use()
        self._add(reply([summary, use]), user([self._answer(use)]))

    def instruction(self):
        change = block("tool_removal", tool=block("tool_reference", name=self._id("tool")))
        self._add(self._keep(system(self.rng.choice([[change], f"Keep to {self._id('rule')}."]))))
        self.tools()


class Responses(Writer):
    def _with_media(self, words):
        media = [
            block("input_image", image_url=f"data:image/png;base64,{PNG}", detail="auto"),
            block("input_file", file_data=f"data:application/pdf;base64,{PDF}"),
        ]
        return [block("input_text", text=words), *self.rng.choices(media, k=self.rng.randint(1, 4))]

    def _item(self, kind, **fields):
        return block(kind, id=self._id(kind), **fields)

    def _think(self):
        return self._item("reasoning", summary=[], encrypted_content="gAAA" * 20)

    def _call(self, **fields):
        return block(
            "function_call", call_id=self._id("call"), name="log", arguments="{}", **fields
        )

    def _answer(self, call, **fields):
        output = self._with_media("Seen.") if self.rng.random() < 0.2 else self._words()
        return block("function_call_output", call_id=call["call_id"], output=output, **fields)

    def _step(self, *items, **fields):
        call = self._call(**fields)
        self._add(SEND, self._think(), *items, call, self._answer(call, **fields))

    def _mcp(self, kind, **fields):
        arguments = json.dumps({"query": self._words(6)})
        return self._item(kind, server_label="docs", name="get", arguments=arguments, **fields)

    def tools(self):
        self._step()

    def server_tool(self):
        done, words = {"status": "completed"}, self._words()
        found = [{"filename": f"{n}.md", "text": self._words()} for n in range(3)]
        outputs = [block("logs", logs=words), block("image", url="https://example.com/plot.png")]
        items = [
            self._mcp("mcp_call", output=words),
            self._item("web_search_call", action=block("search", query="outage"), **done),
            self._item("file_search_call", queries=["outage"], results=found, **done),
            self._item(
                "code_interpreter_call", code=words, container_id="c", outputs=outputs, **done
            ),
            self._item("image_generation_call", result=PNG, **done),
        ]
        self._step(*self.rng.sample(items, 2))

    def calls_from_code(self):
        program = self._item("program", call_id=self._id("call"), code="log()", fingerprint="f")
        caller = block("program", caller_id=program["call_id"])
        for number in range(self.rng.randint(1, 5)):
            self._step(*([] if number else [program]), caller=caller)
        ended = {"call_id": program["call_id"], "result": self._words(), "status": "completed"}
        self._add(SEND, self._item("program_output", **ended), reply("Done."))

    def approval(self):
        request = self._mcp("mcp_approval_request")
        named, approve = {"approval_request_id": request["id"]}, self.rng.random() < 0.7
        answer = block("mcp_approval_response", approve=approve, **named)
        self._add(SEND, self._think(), request, answer)
        if approve:
            self._add(SEND, self._mcp("mcp_call", output=self._words(), **named), reply("Got it."))

    def running(self):
        call = self._call(**{"async": True})
        self._add(SEND, call)
        self._step()
        self._step()
        self._add(self._answer(call))

    def computer(self):
        ids = {"call_id": self._id("call"), "status": "completed"}
        call = self._item(
            "computer_call", action=block("screenshot"), pending_safety_checks=[], **ids
        )
        screen = block("computer_screenshot", image_url=f"data:image/png;base64,{PNG}")
        self._add(SEND, self._think(), call, block("computer_call_output", output=screen, **ids))

    def interrupted(self):
        self._add(SEND, self._think(), *self.rng.choice([[], [self._call()]]))
        return "aborted"

    def compaction(self):
        self._add(SEND)
        self._add(self._keep(self._item("compaction", encrypted_content=SEALED), "compaction"))
        self._add(reply("Going on."))

    def instruction(self):
        tool = block("function", name=self._id("tool"), parameters={}, strict=False)
        effort = {"effort": self.rng.choice(["low", "high"])}
        item, replaces = self.rng.choice(
            [
                (block("additional_tools", role="developer", tools=[tool]), None),
                (block("configuration_update", reasoning=effort), "effort"),
                ({"role": "developer", "content": f"Keep to {self._id('rule')}."}, None),
            ]
        )
        self._add(self._keep(item, replaces))
