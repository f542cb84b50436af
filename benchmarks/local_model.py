"""The local model's speed, and how much of a prompt its caches spare.

python benchmarks/local_model.py [local:FILE.gguf]
"""

import os
import sys
import tempfile
import time

from pydantic_ai.direct import model_request_sync
from pydantic_ai.messages import ModelRequest

from midfold.models import open_model

ROWS = "\n".join(f"span {n * 7919:x} GET /cart/{n} took {n * 37 % 900} ms" for n in range(20))
QUESTION = [ModelRequest.user_text_prompt(f"{ROWS}\n\nDescribe each of these spans.")]
ASIDE = [ModelRequest.user_text_prompt("Name a colour.")]


def measure(title, local, history, max_tokens=1):
    reply = model_request_sync(local.model, history, model_settings={"max_tokens": max_tokens})
    usage = reply.usage
    print(f"{title}: {usage.cache_read_tokens} of {usage.input_tokens} prompt tokens cached")
    return reply.provider_details["timings"]


def main(spec="local"):
    started = time.perf_counter()
    with open_model(spec) as local:
        print(f"Loaded in {time.perf_counter() - started:.1f} s")
        timings = measure("First request", local, QUESTION, max_tokens=48)
        print(f"Prompt: {timings['prompt_per_second']:.1f} tokens/s")
        print(f"Generation: {timings['predicted_per_second']:.1f} tokens/s")
        measure("Another conversation", local, ASIDE)
        measure("Back to the first", local, QUESTION)
    with open_model(spec) as local:
        measure("After a restart", local, QUESTION)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["MIDFOLD_HOME"]:
        main(*sys.argv[1:])
