"""What one more step costs on a long history, beside LangChain, and how a first call scales.

python benchmarks/speed.py [--messages 10000] [--budget 32000]

`trim_messages` works on LangChain's message objects, so its peer is our LangChain adapter on the
same objects. The other adapters and `Session.fit` get the same conversation in their own forms.
All times are CPU time, and leave out the framework's own work.
"""

import argparse
import asyncio
import json
import multiprocessing
import random
import resource
import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path
from types import SimpleNamespace

from midfold import Session

WORDS = "order refund depot late parcel invoice address customer stock carrier status the a of to"
STEPS = 200  # enough to take in several folds
SAMPLES = 10  # further steps, each with a history parsed anew from JSON


def make_history(length):
    """A seeded agent conversation: questions, calls, JSON results and answers."""
    rng, words = random.Random(0), WORDS.split()

    def prose(count):
        return " ".join(rng.choices(words, k=count))

    def new_id():
        return str(uuid.UUID(int=rng.getrandbits(128)))

    history = [{"role": "system", "content": prose(200)}]
    while len(history) < length:
        order, call_id = new_id(), f"call_{len(history)}"
        items = [
            {"sku": new_id()[:8], "name": prose(3), "price": rng.randrange(999)} for _ in range(4)
        ]
        function = {"name": "get_order", "arguments": json.dumps({"order_id": order})}
        call = {"id": call_id, "type": "function", "function": function}
        result = json.dumps({"order_id": order, "note": prose(15), "items": items})
        history += [
            {"role": "user", "content": f"{prose(20)} {order}"},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call_id, "content": result},
            {"role": "assistant", "content": prose(40)},
        ]
    return history[:length]


def seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def pydantic_step(dicts, session, run):
    from pydantic_ai import messages as ai
    from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
    from pydantic_ai.models.test import TestModel

    from midfold.adapters.pydantic_ai import Midfold

    def convert(message):
        text = message["content"]
        match message:
            case {"tool_calls": [{"id": id, "function": call}]}:
                return ai.ModelResponse([ai.ToolCallPart(call["name"], call["arguments"], id)])
            case {"role": "assistant"}:
                return ai.ModelResponse([ai.TextPart(text)])
            case {"role": "tool", "tool_call_id": id}:
                return ai.ModelRequest([ai.ToolReturnPart("get_order", text, id)])
            case {"role": "system"}:
                return ai.ModelRequest([ai.SystemPromptPart(text)])
        return ai.ModelRequest([ai.UserPromptPart(text)])

    history, model = list(map(convert, dicts)), TestModel()
    context = SimpleNamespace(conversation_id="speed", run_id="1")
    capability = run(Midfold(session).for_run(context))

    def step(end):
        request = ModelRequestContext(
            model=model,
            messages=history[:end],
            model_settings=None,
            model_request_parameters=ModelRequestParameters(),
        )
        run(capability.prepare_model_request(context, request))

    return step


def agents_step(dicts, session, run):
    import agents

    from midfold.adapters.openai_agents import Midfold

    def convert(message):
        match message:
            case {"tool_calls": [{"id": id, "function": call}]}:
                return {"type": "function_call", "call_id": id, **call}
            case {"role": "tool", "tool_call_id": id}:
                return {"type": "function_call_output", "call_id": id, "output": message["content"]}
        return dict(message)

    class Instant(agents.Model):
        stream_response = None

        async def get_response(self, **call):
            return agents.ModelResponse([], agents.Usage(), None)

    history = list(map(convert, dicts))
    agent = Midfold(session).wrap(agents.Agent("speed", model=Instant()))
    call = dict.fromkeys(["system_instructions", "output_schema"])
    call |= dict.fromkeys(["previous_response_id", "conversation_id"])
    call |= {"handoffs": [], "model_settings": agents.ModelSettings()}
    call["tools"] = run(agent.get_all_tools(agents.RunContextWrapper(None)))
    return lambda end: run(agent.model.get_response(input=history[:end], **call))


def time_steps(length, budget, folder, run):
    """Seconds for each step, which adds a reply and what answers it. The contenders take turns."""
    from langchain.agents.middleware import ModelRequest, ModelResponse
    from langchain_core.messages import convert_to_messages, trim_messages

    from midfold.adapters.langchain import Midfold

    dicts = make_history(length + 2 * (STEPS + SAMPLES) + 2)
    objects = convert_to_messages(dicts)
    session = Session(budget, store=folder / "dicts.db")
    middleware = Midfold(Session(budget, store=folder / "objects.db"))

    def trim(end):
        options = {"strategy": "last", "include_system": True, "start_on": "human"}
        trim_messages(objects[:end], max_tokens=budget, token_counter="approximate", **options)

    def adapt(end):
        """One model call as an agent makes it, with a model that answers at once."""
        history = objects[:end]
        request = ModelRequest(model=None, messages=history, state={"messages": history})
        middleware.wrap_model_call(request, lambda fitted: ModelResponse([objects[end]]))

    contenders = {
        "trim_messages, on LangChain messages": trim,
        "Midfold's adapter, on LangChain messages": adapt,
        "The pydantic-ai adapter": pydantic_step(
            dicts, Session(budget, store=folder / "p.db"), run
        ),
        "The OpenAI Agents adapter": agents_step(
            dicts, Session(budget, store=folder / "a.db"), run
        ),
        "Session.fit, on dicts": lambda end: session.fit(dicts[:end]),
    }
    first, *ends = (i for i in range(length, len(dicts)) if dicts[i]["role"] == "assistant")
    for step in contenders.values():
        step(first)
    times = {name: [] for name in contenders}
    for end in ends[:STEPS]:
        for name, step in contenders.items():
            times[name].append(seconds(step, end))
    times["Session.fit, on dicts parsed anew"] = [
        seconds(session.fit, json.loads(json.dumps(dicts[:end]))) for end in ends[STEPS:]
    ]
    return times


def first_call(length, budget, folder):
    """Seconds, and the growth of the process's peak memory in MB. Run it in a fresh process."""
    Session(budget).fit(make_history(2))  # Lazy imports are no part of the cost.
    history = make_history(length)
    session = Session(budget, store=folder / f"first-{length}.db")
    before = peak_megabytes()
    return seconds(session.fit, history), peak_megabytes() - before


def peak_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def report_steps(length, budget, folder):
    from langchain_core.runnables import RunnableLambda

    # The adapter takes its conversation's name from the run that it is in.
    with asyncio.Runner() as runner:
        run = RunnableLambda(lambda _: time_steps(length, budget, folder, runner.run))
        times = run.invoke(None, {"configurable": {"thread_id": "speed"}})
    peer = statistics.mean(next(iter(times.values())))
    print(f"One more step on {length:,} messages, stored on disk, at a budget of {budget:,}")
    print(f"  {'ms of CPU':<42}{'median':>9}{'mean':>9}{'slowest':>9}  times as fast, by the mean")
    for name, costs in times.items():
        mean = statistics.mean(costs)
        figures = "".join(f"{1000 * s:9.1f}" for s in (statistics.median(costs), mean, max(costs)))
        print(f"  {name:<42}{figures}{peer / mean:8.1f}")


def report_first_calls(length, budget, folder):
    print("A first call")
    costs = []
    for size in (length, 10 * length):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            costs.append(pool.apply(first_call, (size, budget, folder)))
        print(f"  {size:>9,} messages {costs[-1][0]:8.2f} s {costs[-1][1]:8.1f} MB")
    (small_time, small_memory), (large_time, large_memory) = costs
    memory = (
        f"{large_memory / small_memory:.1f}× the memory" if small_memory else "too small to weigh"
    )
    print(f"  ten times the messages: {large_time / small_time:.1f}× the time, {memory}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--messages", type=int, default=10_000)
    parser.add_argument("--budget", type=int, default=32_000)
    parser.add_argument("--steps-only", action="store_true", help="leave out the first calls")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # First, while this process is small: on Linux a child inherits its parent's peak memory.
        if not options.steps_only:
            report_first_calls(options.messages, options.budget, Path(folder))
        report_steps(options.messages, options.budget, Path(folder))


if __name__ == "__main__":
    main()
