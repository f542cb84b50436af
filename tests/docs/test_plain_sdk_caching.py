"""The documented loops, through many folds, against a cache that stores only what is marked."""

from itertools import pairwise, takewhile

from tests.docs.examples import run_examples
from tests.support.provider import call, together

STEPS = 24


def test_the_marks_hit_between_folds_and_across_them(provider):
    def work(request):
        step = sum(each.api == request.api for each in provider.requests)
        if step > STEPS:
            return "Done."
        thought = " ".join(f"Shard {step * 100 + n} looks slow." for n in range(150))
        return together(call("recall", ref="m0"), text=thought)

    provider.script = work
    run_examples("docs/plain-sdks.md")
    for api in ("chat", "responses", "anthropic"):
        requests = [request for request in provider.accepted if request.api == api]
        at_folds = []
        for before, after in pairwise(requests):
            pairs = zip(before.messages, after.messages, strict=False)
            shared = [old for old, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
            notes = [message for message in shared if message.text.startswith("[Folded")]
            if shared == before.messages:
                assert after.cached > 0.9 * before.tokens
            else:
                lasting = requests[0].tokens + sum(note.tokens for note in notes)
                assert after.cached > 0.9 * lasting
                at_folds.append(after.cached)
        assert max(at_folds) > 1.2 * at_folds[0], f"{api} cached no note"
