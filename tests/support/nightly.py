"""One very large trace: a nightly job in which parallel workers grade the day's conversations."""

from random import Random

from midfold.traces.synthetic.assistant import PLANNER
from midfold.traces.synthetic.dialogue import invent_exchange
from midfold.traces.synthetic.recorder import FIRST_START_NS, Recorder, Trace, to_json

SERVICE = "quality-review"
WORKERS = 8
SPANS_PER_REVIEW = 4


def big_trace(seed: int, spans: int = 10_000) -> Trace:
    """Exactly `spans` spans, 50 or more. The last review fails, and takes the job with it."""
    reviews, spare = divmod(spans - 1 - WORKERS, SPANS_PER_REVIEW)
    if reviews < WORKERS:
        raise ValueError(f"{spans} spans are too few for {WORKERS} workers.")
    tracer = Recorder(Random(seed), FIRST_START_NS)
    with tracer.span("nightly_review", SERVICE, "chain") as job:
        for _ in range(spare):
            _query(tracer, "SELECT rubrics")
        fork_ns = join_ns = tracer.now_ns
        for number in range(WORKERS):
            tracer.now_ns = fork_ns
            with tracer.span("worker", SERVICE, "internal", {"worker.number": number}) as worker:
                for position in range(number, reviews, WORKERS):
                    if failure := _review(tracer, fails=position == reviews - 1):
                        worker.error = "1 review failed"
                        fault_ids = (*failure, worker.span_id, job.span_id)
            join_ns = max(join_ns, tracer.now_ns)
        tracer.now_ns = join_ns
        job.error = "1 worker failed"
    return Trace(tracer.trace_id, tracer.spans, "review", fault_ids=fault_ids)


def _review(tracer: Recorder, fails: bool) -> tuple[str, ...]:
    """Returns the ids of the spans that failed."""
    exchange = invent_exchange(tracer.rng)
    prompt = f"Grade this reply from 1 to 5.\nQ: {exchange.question}\nA: {exchange.reply}"
    with tracer.span("review_conversation", SERVICE, "chain") as review:
        _query(tracer, "SELECT conversations")
        with tracer.span(f"chat {PLANNER}", SERVICE, "llm", input=prompt) as call:
            call.usage = (PLANNER, len(prompt) // 4, 6)
            call.output = to_json({"grade": tracer.rng.randint(2, 5)})
            tracer.work(600)
        with tracer.span("INSERT grades", SERVICE, "client", {"db.system": "postgresql"}) as save:
            tracer.work(8)
            if fails:
                save.fail("DiskFull", "could not extend file: no space left on device")
                review.error = "the grade was not saved"
    return (save.span_id, review.span_id) if fails else ()


def _query(tracer: Recorder, name: str) -> None:
    with tracer.span(name, SERVICE, "client", {"db.system": "postgresql"}):
        tracer.work(6)
