"""What a policy is given, and what it answers."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from midfold.context.core.log import LogEntry, Step
from midfold.context.core.notes import NoteLine
from midfold.text.tokens import Count


@dataclass(frozen=True)
class Middle:
    """The steps that may be folded, oldest first, and the tokens that may be spent on them."""

    steps: Sequence[Step]
    room: int
    count: Count
    history: Sequence[LogEntry]  # every message, to judge by
    shown: str = ""  # the text that is in the view whatever the policy decides
    noted: Collection[int] = ()  # the messages that were in the notes which this fold replaces
    parameters: Collection[str] = ()  # the names of the offered tools' parameters
    # When this fold adds to the earlier notes: the steps that went before, and those in the notes.
    earlier: Sequence[Step] = ()
    quoted: Collection[int] = ()


@dataclass(frozen=True)
class Fold:
    """Steps are named by position. Those that are neither kept nor shrunk leave the view.

    The engine cuts whatever exceeds the room, so no policy can break an invariant.
    """

    note: str | Sequence[NoteLine] = ""
    keep: Collection[int] = ()
    shrink: Mapping[int, int] = field(default_factory=dict)  # to this many tokens
    reasons: Mapping[int, str] = field(default_factory=dict)  # for a message, shown by `explain`
    state: Sequence[NoteLine] = ()  # follows the notes, until the next fold replaces it
    rewrite: bool = False  # ask again with every step, to replace the earlier notes


Policy = Callable[[Middle], Fold]
