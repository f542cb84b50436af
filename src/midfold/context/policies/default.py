"""The default policy: the user's words, then the working state, then whatever is worth the most.

The shares were chosen with `midfold eval` on recorded coding runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from midfold.context.core.log import Step
from midfold.context.core.notes import NoteLine
from midfold.context.policies.auction import Auction
from midfold.context.policies.base import Fold, Middle
from midfold.context.policies.offers import offers
from midfold.context.policies.signals import Features
from midfold.context.policies.state import progress
from midfold.context.policies.state.actions import actions_of
from midfold.context.policies.state.code import code_lines, name_lines
from midfold.context.policies.state.files import File, Files
from midfold.context.policies.user_words import user_words
from midfold.context.policies.weights import WEIGHTS
from midfold.text.lines import cost

# The most that each part takes of the room. What it leaves goes to the later ones.
CHANGES_SHARE = 0.25
TASK_SHARE = 0.15
PLAN_SHARE = 0.06
FAILURES_SHARE = 0.05
CALLS_SHARE = 0.05
# Of what is then left, when there are files in hand. Their text takes the rest.
AUCTION_SHARE = 0.1
NAMES_SHARE = 0.08
FOCUS_MESSAGES = 12


@dataclass(frozen=True)
class DefaultPolicy:
    weights: Features = WEIGHTS

    def __call__(self, middle: Middle) -> Fold:
        steps, count = [*middle.earlier, *middle.steps], middle.count
        words, actions = user_words(middle), list(actions_of(steps))
        files = Files(actions)
        if middle.earlier and (files.recent or not words.is_enough):
            return Fold(rewrite=True)

        def room(share: float, *taken: NoteLine) -> int:
            return min(_after(middle, [*words.lines, *taken]).room, int(share * middle.room))

        changes = progress.change_lines(list(files.recent), room(CHANGES_SHARE), count)
        goal = progress.task_lines(actions, middle.history, room(TASK_SHARE, *changes), count)
        goal += progress.plan_lines(steps, room(PLAN_SHARE, *changes, *goal), count)
        failures = progress.failure_lines(actions, room(FAILURES_SHARE, *changes, *goal), count)
        state = [*goal, *changes, *failures]

        rest = _after(middle, [*words.lines, *state])
        bids = offers(rest, self.weights, files.positions | {line.position for line in state})
        if not files.recent:
            return replace(Auction(rest, bids, words.lines).run(), state=state)
        others = [a for a in actions if not (a.shell_changes or a.call_position in files.positions)]
        calls = progress.call_lines(others, rest.shown, room(CALLS_SHARE, *state), count)
        state, rest = state + calls, _after(rest, calls)
        # Beside code, stray lines of old commands are noise. Records of data still count.
        bids = [bid for bid in bids if bid.record.result is not None and not bid.record.quote]
        auction = Auction(replace(rest, room=int(AUCTION_SHARE * rest.room)), bids, words.lines)
        fold = auction.run()
        kept = "\n".join(a.output for a in actions_of(s for s in steps if s.position in fold.keep))
        rest = _after(middle, [*auction.lines, *state])
        rest = replace(rest, room=rest.room - auction.step_tokens, shown=f"{rest.shown}\n{kept}")
        code = _in_hand(rest, list(files.recent), steps, [*goal, *failures])
        return replace(fold, state=state + code)


def _in_hand(
    middle: Middle, files: Sequence[File], steps: Sequence[Step], goal: Sequence[NoteLine]
) -> list[NoteLine]:
    recent = (entry.text[:4_000] for entry in middle.history[-FOCUS_MESSAGES:])
    focus = "\n".join([*(line.text for line in goal), *recent])
    room = int((1 - NAMES_SHARE) * middle.room)
    code = code_lines(files, focus, middle.shown, room, middle.count)
    rest = _after(middle, code)
    return code + name_lines(files, steps, rest.shown, rest.room, middle.count)


def _after(middle: Middle, lines: Sequence[NoteLine]) -> Middle:
    """What is left to decide once these lines are in."""
    texts = [line.text for line in lines]
    room = middle.room - cost(texts, middle.count)
    return replace(middle, room=room, shown="\n".join([middle.shown, *texts]))
