"""One request to the support assistant. Each fault is a subclass that does one step badly."""

from random import Random
from typing import Any

from midfold.traces.synthetic.dialogue import SYSTEM_PROMPT, TOPICS, Theme, invent_exchange
from midfold.traces.synthetic.recorder import OpenSpan, Recorder, Trace, to_json

ASSISTANT = "assistant"
PLANNER, WRITER, EMBEDDER = "gpt-4o-mini", "gpt-4o", "text-embedding-3-small"
TOOL_SCHEMA_TOKENS = 420

Message = dict[str, Any]


def prompt_tokens(messages: list[Message]) -> int:
    return TOOL_SCHEMA_TOKENS + len(to_json(messages)) // 4


class ShopRequest:
    """A healthy request: search the help centre, plan, call a tool, write the reply."""

    topic: Theme | None = None
    planner = PLANNER

    def __init__(self, rng: Random, start_ns: int) -> None:
        self.rng = rng
        self.tracer = Recorder(rng, start_ns)
        self.exchange = invent_exchange(rng, self.topic)
        self.messages: list[Message] = [{"role": "system", "content": SYSTEM_PROMPT}]
        self.fault_ids: list[str] = []
        self.refusal_id: str | None = None

    def run(self) -> Trace:
        question = self.exchange.question
        session = {
            "http.route": "/chat",
            "session.id": f"s-{self.rng.getrandbits(32):08x}",
            "user.id": f"u-{self.rng.randrange(10_000):04}",
        }
        with self.tracer.span("POST /chat", "gateway", "server", session) as request:
            with self.tracer.span("support_agent", ASSISTANT, "agent", input=question) as agent:
                self.converse(agent)
            request.attributes["http.response.status_code"] = 500 if agent.error else 200
            if agent.error:
                request.error = "HTTP 500 Internal Server Error"
        topic = "refused" if self.refusal_id else self.exchange.topic.name
        tracer, fault_ids = self.tracer, tuple(self.fault_ids)
        logs = tuple(tracer.logs)
        return Trace(tracer.trace_id, tracer.spans, topic, self.refusal_id, fault_ids, logs)

    def converse(self, agent: OpenSpan) -> None:
        self.messages.append({"role": "system", "content": self.search_articles()})
        self.messages.append({"role": "user", "content": self.exchange.question})
        if not self.exchange.is_refusal and (failed := self.use_tools()):
            agent.fail("AgentError", f"the tool {failed.name} failed")
            return
        reply = self.chat(WRITER, self.exchange.reply)
        self.refusal_id = reply.span_id if self.exchange.is_refusal else None
        agent.output = self.exchange.reply

    def search_articles(self) -> str:
        question = self.exchange.question
        with self.tracer.span("search_articles", ASSISTANT, "retriever", input=question) as search:
            with self.tracer.span("embed_query", ASSISTANT, "embedding", input=question) as embed:
                embed.usage = (EMBEDDER, len(question) // 4, None)
                self.tracer.work(70)
            self.query_index()
            articles = (*self.exchange.topic.articles, self.rng.choice(TOPICS).articles[0])
            search.output = "\n".join(dict.fromkeys(articles))
            search.attributes["retrieval.top_score"] = round(self.rng.uniform(0.71, 0.94), 3)
        return search.output

    def query_index(self) -> None:
        with self.tracer.span("query help_articles", ASSISTANT, "client", {"db.system": "qdrant"}):
            self.tracer.work(25)

    def use_tools(self) -> OpenSpan | None:
        """Returns the tool's span if it failed."""
        tool = self.take_step(self.exchange.topic.tool, {"order": self.exchange.facts["order"]})
        return tool if tool.error else None

    def take_step(self, name: str, arguments: dict[str, Any]) -> OpenSpan:
        call_id, function = (
            f"call_{len(self.messages)}",
            {"name": name, "arguments": to_json(arguments)},
        )
        self.chat(self.planner, "", [{"id": call_id, "type": "function", "function": function}])
        about = {"tool.name": name}
        with self.tracer.span(name, ASSISTANT, "tool", about, to_json(arguments)) as tool:
            self.call_service(tool)
        result = tool.output or tool.error or ""
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": result})
        return tool

    def call_service(self, tool: OpenSpan) -> None:
        with self.serve() as server:
            self.query_table(self.exchange.topic.table)
            self.tracer.work(15)
            server.attributes["http.response.status_code"] = 200
            self.tracer.log("INFO", f"served order={self.exchange.facts['order']}")
        facts = self.exchange.facts
        tool.output = to_json({key: facts[key] for key in ("order", "product", "price", "city")})

    def serve(self) -> OpenSpan:
        topic = self.exchange.topic
        method, route = topic.route.split()
        about = {"http.request.method": method, "http.route": route}
        return self.tracer.span(topic.route, topic.service, "server", about)

    def query_table(self, table: str) -> OpenSpan:
        about = {"db.system": "postgresql", "db.query.text": f"SELECT * FROM {table} WHERE id = $1"}
        service = self.exchange.topic.service
        with self.tracer.span(f"SELECT {table}", service, "client", about) as query:
            self.tracer.work(6)
        return query

    def chat(self, model: str, text: str, tool_calls: list[Message] | None = None) -> OpenSpan:
        prompt = to_json(self.messages)
        message: Message = {"role": "assistant", "content": text}
        if tool_calls:
            message["tool_calls"] = tool_calls
        reply = text or to_json(message)
        about = {"llm.provider": "openai", "llm.invocation_parameters": '{"temperature":0.2}'}
        with self.tracer.span(f"chat {model}", ASSISTANT, "llm", about, prompt) as call:
            sent, received = prompt_tokens(self.messages), len(reply) // 4
            call.usage, call.output = (model, sent, received), reply
            call.cached_tokens = self.read_cache()
            self.tracer.work(350 + sent / 50 + received * (18 if model == WRITER else 9))
        self.messages.append(message)
        return call

    def read_cache(self) -> int | None:
        """The tokens of the prompt that the provider had cached."""
        return None
