"""Has a model name the categories in a sample of items, so that all can then be labelled."""

import json
import random
from collections.abc import Sequence

from midfold.analyst.subagents.items import ItemSelection
from midfold.analyst.subagents.questions import Question
from midfold.analyst.subagents.reader import Reader, reader_for
from midfold.errors import MidfoldError
from midfold.models import OpenModel, explain_failure
from midfold.text.lines import clip_middle, one_line, take
from midfold.traces.store.base import Annotation
from midfold.traces.store.span_store import SpanStore

OTHER = "other"
MAX_SAMPLE, MAX_GUIDED_SAMPLE = 100, 24
SAMPLE_CHARACTERS = 400
MAX_CATEGORIES = 12
MAX_NAME_CHARACTERS = 60


class Discovery:
    """The categories are stored as the label `NAME:categories`, so that a run can be resumed."""

    def __init__(
        self,
        name: str,
        instruction: str,
        selection: ItemSelection,
        store: SpanStore,
        model: OpenModel,
    ) -> None:
        self._label = f"{name}:categories"
        self._instruction = f"{instruction}\nRead: {selection.part} of each {selection.unit}."
        self._selection = selection
        self._store = store.masked() if model.leaves_machine else store
        self.reader: Reader = reader_for(model, Question(instruction))

    def stored(self) -> tuple[str, ...]:
        labels = self._store.annotations(self._label)
        own = [label for label in labels if label.instruction == self._instruction]
        return tuple(json.loads(own[-1].value)) if own else ()

    async def categories(self) -> tuple[str, ...]:
        """New ones, with a last for whatever the sample did not show."""
        items = [item for item in self._selection.items(self._store) if item.text]
        if not items:
            raise MidfoldError(
                f"No selected {self._selection.unit} has any {self._selection.part}."
            )
        try:
            names = await self.reader.categories(
                self._sample([i.text for i in items]), MAX_CATEGORIES
            )
        except Exception as error:
            raise explain_failure(error, self.reader.model) or error from None
        cleaned = (one_line(name.replace(",", " "), MAX_NAME_CHARACTERS).lower() for name in names)
        found = [name for name in dict.fromkeys(cleaned) if name and name != OTHER]
        if not found:
            raise MidfoldError("The model named no categories. Give your own as choices.")
        categories = (*found[:MAX_CATEGORIES], OTHER)
        # A label replaces one of its name on the same trace.
        places = self._store.annotations(self._label) or items[:1]
        source = self.reader.model.name, self._instruction
        value = json.dumps(categories, ensure_ascii=False)
        self._store.annotate(
            [Annotation(self._label, places[0].trace_id, None, value, None, *source)]
        )
        return categories

    def _sample(self, texts: Sequence[str]) -> list[str]:
        """Seeded, so that the same items give the same request."""
        most = MAX_GUIDED_SAMPLE if self.reader.model.profile.is_guided else MAX_SAMPLE
        distinct = list(dict.fromkeys(texts))
        chosen = random.Random(0).sample(distinct, min(most, len(distinct)))
        lines = [clip_middle(" ".join(text.split()), SAMPLE_CHARACTERS) for text in chosen]
        return take(lines, self.reader.passage_room) or lines[:1]
