"""A search and an augmentation by the local model, over generated spans with known answers.

python benchmarks/subagents_local.py search|augment scripted|free|alone [SPANS] [SEED]

scripted: the main agent's first call is given, which measures the specialist and the report.
free:     the model chooses its own calls. If it starts no specialist, `scripted` follows.
alone:    the same question, with no subagent on offer.
"""

import asyncio
import os
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace

from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.wrapper import WrapperModel

from midfold import home
from midfold.analyst import transcript
from midfold.analyst.analyst import Analyst, Workspace
from midfold.analyst.events import ToolCalled
from midfold.models import open_model
from midfold.store import open_database
from midfold.traces import synthetic
from midfold.traces.store import open_spans

TOPICS = "delivery, refund, stock, order change"
WHERE = "kind = 'agent'"
TASKS = {
    "search": (
        "Read the output of every span of kind 'agent'. In which did the assistant refuse?",
        "deep_search",
        {"question": "Does the assistant refuse the request?", "where": WHERE, "read": "output"},
    ),
    "augment": (
        f"Label the input of every span of kind 'agent' with its topic: {TOPICS}.",
        "augment",
        {
            "name": "topic",
            "instruction": "What is the customer's message about?",
            "where": WHERE,
            "read": "input",
            "choices": TOPICS,
        },
    ),
}


class FirstCallGiven(WrapperModel):
    """Until the call is made, it also says "no" when asked whether the data suffices."""

    def __init__(self, model, call):
        super().__init__(model)
        self.calls = [call]

    async def request(self, messages, settings, parameters):
        if not self.calls:
            return await super().request(messages, settings, parameters)
        return ModelResponse([self.calls.pop() if parameters.function_tools else TextPart("no")])


class Alone(Analyst):
    def _tools(self, turn):
        subagents = ("deep_search", "augment", "delegate")
        return [tool for tool in super()._tools(turn) if tool.name not in subagents]


def examples(task, count, seed):
    """Traces, and each agent span's true label. A refused request has no topic."""
    traces = synthetic.generate(seed, 2 * count, faults=()).traces()
    traces = [trace for trace in traces if task == "search" or not trace.refusal_id][:count]
    truth = {
        span.span_id: trace.topic if task == "augment" else "yes" if trace.refusal_id else "no"
        for trace in traces
        for span in trace.spans
        if span.kind == "agent"
    }
    return [span for trace in traces for span in trace.spans], truth


def print_scores(truth, labels):
    right = sum(labels.get(span) == label for span, label in truth.items())
    print(f"{len(labels)} of {len(truth)} labelled, {right} rightly")
    for label in sorted(set(truth.values()) - {"no"}):
        true = {span for span in truth if truth[span] == label}
        given = {span for span in labels if labels[span] == label}
        hits = len(true & given)
        print(f"  {label}: precision {hits}/{len(given)}, recall {hits}/{len(true)}")


def show(event):
    if isinstance(event, ToolCalled):
        print(f"called {event.name} {event.arguments}", flush=True)


def ask(analyst, question, truth):
    started = time.perf_counter()
    answer = asyncio.run(analyst.ask(question, show))
    print(f"{answer.text}\n{time.perf_counter() - started:.0f} s")
    history = transcript.history(analyst.conversations.turns(analyst.name))
    peak = max(said.usage.input_tokens for said in history if said.kind == "response")
    print(f"Main conversation's peak: {peak} tokens. Subagents: {answer.subagent_usage}")
    print(f"The answer cites spans that are truly: {[truth.get(it) for it in answer.citations]}")
    print_scores(truth, {label.span_id: label.value for label in analyst.spans.annotations()})


def main(task, mode, count=60, seed=3):
    question, *call = TASKS[task]
    generated, truth = examples(task, int(count), int(seed))
    with (
        open_model("local") as model,
        open_spans() as spans,
        closing(open_database(home.store_location())) as database,
    ):
        spans.add(generated, source="benchmark")
        workspace = Workspace(model, spans, database)
        if mode != "scripted":
            ask((Alone if mode == "alone" else Analyst)(workspace), question, truth)
        if mode != "alone" and not spans.annotations():
            print("With the first call given:")
            given = replace(model, model=FirstCallGiven(model.model, ToolCallPart(*call)))
            ask(Analyst(replace(workspace, model=given)), question, truth)


if __name__ == "__main__":
    for name in [name for name in os.environ if name.startswith("MIDFOLD_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as os.environ["MIDFOLD_HOME"]:
        main(*sys.argv[1:])
