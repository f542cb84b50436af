"""The ways in which a request goes wrong, under the names that `scan` gives them."""

from midfold.traces.synthetic.assistant import ASSISTANT, ShopRequest
from midfold.traces.synthetic.dialogue import TOPICS, Theme, invent_exchange
from midfold.traces.synthetic.recorder import OpenSpan, to_json

DELIVERY, REFUND, STOCK, ORDER_CHANGE = TOPICS


class ErrorCascade(ShopRequest):
    """The payment service runs out of database connections, and all above it fails."""

    topic: Theme | None = REFUND

    def call_service(self, tool: OpenSpan) -> None:
        pool = {"db.system": "postgresql", "db.client.connection.max": 20}
        with self.serve() as server:
            with self.tracer.span("INSERT refunds", REFUND.service, "client", pool) as query:
                self.tracer.wait(3000)
                waiting = self.rng.randrange(30, 90)
                query.fail("PoolTimeout", f"no free connection after 3s, {waiting} waiting")
                self.tracer.log("ERROR", "gave up waiting for a connection")
            server.attributes["http.response.status_code"] = 503
            server.error = "HTTP 503 Service Unavailable"
        tool.fail("ToolError", "payments answered 503")
        self.fault_ids += [query.span_id, server.span_id, tool.span_id]


class RetryStorm(ShopRequest):
    """A rate-limited call to the carrier is repeated with no backoff until it gets through."""

    topic = DELIVERY

    def query_table(self, table: str) -> OpenSpan:
        failures = self.rng.randrange(6, 12)
        for attempt in range(failures + 1):
            about = {"server.address": "carrier.example", "http.request.resend_count": attempt}
            with self.tracer.span("GET /v2/track", DELIVERY.service, "client", about) as call:
                self.tracer.work(120)
                call.attributes["http.response.status_code"] = 429 if attempt < failures else 200
                if attempt < failures:
                    call.fail("RateLimited", "429 Too Many Requests")
            self.fault_ids.append(call.span_id)
        return super().query_table(table)


class NPlusOne(ShopRequest):
    """An order's lines are read one query at a time."""

    topic = ORDER_CHANGE

    def query_table(self, table: str) -> OpenSpan:
        order = super().query_table(table)
        for _ in range(self.rng.randrange(25, 60)):
            self.fault_ids.append(super().query_table("order_lines").span_id)
        return order


class AgentLoop(ShopRequest):
    """The model does not like a tool's answer, and asks the same again and again."""

    topic = STOCK

    def use_tools(self) -> None:
        arguments = {key: self.exchange.facts[key] for key in ("product", "colour")}
        for _ in range(self.rng.randrange(7, 13)):
            self.fault_ids.append(self.take_step(STOCK.tool, arguments).span_id)

    def call_service(self, tool: OpenSpan) -> None:
        super().call_service(tool)
        tool.output = to_json({"status": "unknown", "hint": "try again"})


class ContextGrowth(ShopRequest):
    """Each page of a long history goes into the prompt whole, and stays there."""

    topic = DELIVERY

    def use_tools(self) -> None:
        for page in range(1, self.rng.randrange(8, 11)):
            self.take_step("list_past_tickets", {"page": page})
        self.fault_ids += [span.span_id for span in self.tracer.spans if span.kind == "llm"]

    def call_service(self, tool: OpenSpan) -> None:
        self.tracer.work(40)
        tickets = (invent_exchange(self.rng) for _ in range(45))
        tool.output = "\n".join(f"Q: {each.question} A: {each.reply}" for each in tickets)


class LatencyOutlier(ShopRequest):
    """The vector index has been evicted from memory, and is read from disk."""

    topic = STOCK

    def query_index(self) -> None:
        about = {"db.system": "qdrant", "db.index.cold_start": True}
        with self.tracer.span("query help_articles", ASSISTANT, "client", about) as query:
            self.tracer.work(14_000)
        self.fault_ids.append(query.span_id)


FAULTY_REQUESTS: dict[str, type[ShopRequest]] = {
    "error": ErrorCascade,
    "retry_storm": RetryStorm,
    "agent_loop": AgentLoop,
    "context_growth": ContextGrowth,
    "n_plus_one": NPlusOne,
    "latency_outlier": LatencyOutlier,
}
