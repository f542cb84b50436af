"""Has a model read every item of a selection, and stores each answer as it comes.

Search and Augment are both this. A run that is cut short loses only the requests in flight, since
the next one passes over the items that have their label.
"""

import asyncio
import math
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic_ai.exceptions import ModelHTTPError, UnexpectedModelBehavior

from midfold.analyst.subagents.batching import Batch, Passage, pack, pieces
from midfold.analyst.subagents.estimate import Estimate
from midfold.analyst.subagents.items import Item, ItemSelection
from midfold.analyst.subagents.questions import YES, Question
from midfold.analyst.subagents.reader import reader_for
from midfold.context.shrink import shrink
from midfold.errors import MidfoldError
from midfold.models import OpenModel, explain_failure
from midfold.text.tokens import estimate
from midfold.traces.store.base import Annotation
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import counted

MAX_FAILURES_IN_A_ROW = 5
_NAME = re.compile(r"[\w-]{1,64}")


class NameTaken(MidfoldError):
    """Labels of that name answer another question."""


class Labelling:
    """A long item is shrunk to fit one request, but a search reads it whole, and a yes to any
    piece is a yes. A search's labels omit its question, which goes when its conversation does."""

    def __init__(
        self,
        name: str,
        question: Question,
        selection: ItemSelection,
        store: SpanStore,
        model: OpenModel,
        *,
        is_search: bool = False,
        replace: bool = False,
    ) -> None:
        check_label_name(name)
        self.name, self.selection, self.is_search = name, selection, is_search
        self.reader = reader = reader_for(model, question)
        self._store = store.masked() if model.leaves_machine else store
        asked = name if is_search else question
        self._instruction = f"{asked}\nRead: {selection.part} of each {selection.unit}."
        selected = selection.items(self._store)
        self.items = [item for item in selected if item.text]
        self.empty = len(selected) - len(self.items)
        self.values = self._stored_values(replace)
        self.resumed = len(self.values)
        self.shrunk = 0
        self.problem = ""  # why some items are not done
        self._failures_in_a_row = 0
        self._answers: dict[str, Any] = {}  # by a passage's text, as are the next two
        self._waiting: defaultdict[str, list[str]] = defaultdict(list)  # the items' texts
        self._alike: defaultdict[str, list[Item]] = defaultdict(list)
        self._pieces: dict[str, list[str]] = {}
        self._batches = deque(pack(self._passages(), reader.share))

    @property
    def estimate(self) -> Estimate:
        """Of the work that is left."""
        sizes = [passage.tokens for batch in self._batches for passage in batch]
        return Estimate(
            len(self._batches),
            sum(map(self.reader.prompt_tokens, self._batches)),
            sum(map(self.reader.question.answer_tokens, sizes)),
        )

    @property
    def is_complete(self) -> bool:
        return len(self.values) == len(self.items)

    async def run(self, workers: int, on_progress: Callable[[], None] = lambda: None) -> None:
        async def work() -> None:
            while self._batches and self._failures_in_a_row < MAX_FAILURES_IN_A_ROW:
                await self._read(self._batches.popleft())
                on_progress()

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(workers):
                    group.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def coverage(self, verb: str) -> str:
        total, unit = len(self.items), self.selection.unit
        said = [f"{verb} {len(self.values):,} of {counted(total, unit)}."]
        if self.empty:
            said.append(f"Left out {counted(self.empty, unit)} with no {self.selection.part}.")
        if self.shrunk:
            said.append(f"Shortened {counted(self.shrunk, unit)} to fit the window.")
        if missing := total - len(self.values):
            said.append(f"The other {missing:,} were not read. {self.problem}".strip())
        return " ".join(said)

    def _stored_values(self, replace: bool) -> dict[Item, str]:
        """Those of this very question. A name that has only answered others is left alone."""
        stored = [] if replace else self._store.annotations(self._names()[0])
        own = [label for label in stored if label.instruction == self._instruction]
        if stored and not own:
            raise NameTaken(f"The label {self.name!r} answers another question. Choose a new name.")
        found = {(label.trace_id, label.span_id): label.value for label in own}
        keys = ((item, (item.trace_id, item.span_id)) for item in self.items)
        return {item: found[key] for item, key in keys if key in found}

    def _names(self) -> list[str]:
        numbers = range(1, self.reader.question.variations + 1)
        return [f"{self.name}.{number}" for number in numbers] or [self.name]

    def _passages(self) -> Iterator[Passage]:
        """Each text once, however many items hold it."""
        for item in self.items:
            if item not in self.values:
                self._alike[item.text].append(item)
        for text, items in self._alike.items():
            parts = self._fitted(text)
            self._pieces[text] = list(parts)
            for part, tokens in parts.items():
                if part not in self._waiting:
                    yield Passage(part, tokens, items[0].trace_id)
                self._waiting[part].append(text)

    def _fitted(self, text: str) -> dict[str, int]:
        room = self.reader.passage_room
        if self.is_search:
            return dict(pieces(text, room))
        if (tokens := estimate(text)) <= room:
            return {text: tokens}
        self.shrunk += len(self._alike[text])
        return {shrink(text, room): room}

    async def _read(self, batch: Batch) -> None:
        if len(batch) > 1 and self.reader.answers_in_text:
            self._batches.extendleft([passage] for passage in reversed(batch))
            return
        try:
            answers = await self.reader.answers(batch)
        except Exception as error:
            failure = explain_failure(error, self.reader.model)
            if failure is None:
                raise
            if len(batch) > 1 and _may_be_the_text(error):
                half = len(batch) // 2
                self._batches.extendleft([batch[half:], batch[:half]])
            else:
                self._failures_in_a_row += 1
                self.problem = str(failure)
        else:
            self._failures_in_a_row = 0
            self._keep(batch, answers)

    def _keep(self, batch: Batch, answers: Sequence[Any]) -> None:
        self._answers.update(zip((passage.text for passage in batch), answers, strict=True))
        labels: dict[Item, list[Annotation]] = {}
        for text in {text for passage in batch for text in self._waiting[passage.text]}:
            found = [self._answers.get(piece) for piece in self._pieces[text]]
            if (answer := YES if YES in found else None if None in found else found[0]) is not None:
                labels |= {item: self._labels(item, answer) for item in self._alike[text]}
        self._store.annotate(label for each in labels.values() for label in each)
        self.values |= {item: each[0].value for item, each in labels.items()}

    def _labels(self, item: Item, answer: Any) -> list[Annotation]:
        values = answer if isinstance(answer, list) else [str(answer)]
        source = self.reader.model.name, self._instruction
        return [
            Annotation(name, item.trace_id, item.span_id, value, _number(value), *source)
            for name, value in zip(self._names(), values, strict=True)
        ]


def check_label_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise MidfoldError("A label's name is 1 to 64 letters, digits, dashes and underscores.")


def _may_be_the_text(error: Exception) -> bool:
    """Too long, or one item is refused or confuses the model: smaller requests may pass."""
    if isinstance(error, ModelHTTPError):
        return error.status_code in (400, 413, 422)
    return isinstance(error, UnexpectedModelBehavior)


def _number(value: str) -> float | None:
    try:
        return number if math.isfinite(number := float(value)) else None
    except ValueError:
        return None
