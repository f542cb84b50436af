"""Each id in an answer is checked against the store, and each figure against the evidence."""

from dataclasses import dataclass

from midfold.analyst.answer import UNVERIFIED, Answer
from midfold.analyst.checking.figures import Figures, claimed_figures
from midfold.analyst.checking.ids import Mention, find_span, find_trace, mentions
from midfold.traces.span import Span
from midfold.traces.store.base import Selection
from midfold.traces.store.span_store import SpanStore
from midfold.traces.wording import dollars


@dataclass(frozen=True)
class Checker:
    spans: SpanStore  # what the conversation is about
    all_spans: SpanStore  # where the spans of a remembered finding are

    def check(self, text: str, evidence: str) -> Answer:
        """`evidence` is what code and the user have told the model, never what it wrote itself."""
        cited: dict[str, Span] = {}
        failed: dict[int, str] = {}  # by where each ends in the text
        within_ids: set[int] = set()
        for mention in mentions(text):
            if span := self._span(mention, evidence):
                cited[span.span_id] = span
            elif not mention.looks_like_id:
                if not (mention.may_start_id and find_trace(self.spans, mention)):
                    continue
            elif not self._is_other_id(mention, evidence):
                failed[mention.end] = mention.word
            within_ids.update(range(mention.end - len(mention.word), mention.end))
        totals = self.spans.totals()
        times = f"{totals.first_ns} {totals.last_ns}"
        figures = Figures("\n".join([evidence, times, *map(_figures_of, cited.values())]))
        for claim in claimed_figures(text):
            if claim.start() not in within_ids and not figures.support(claim):
                failed[claim.end()] = claim[0]
        marks: list[tuple[int, int]] = []
        for end, word in sorted(failed.items()):
            end += len(marks) * len(UNVERIFIED)
            text = text[:end] + UNVERIFIED + text[end:]
            marks.append((end - len(word), end + len(UNVERIFIED)))
        unverified = dict.fromkeys(failed[end] for end in sorted(failed))
        return Answer(text, tuple(cited), tuple(unverified), marks=tuple(marks))

    def _span(self, mention: Mention, evidence: str) -> Span | None:
        span = find_span(self.spans, mention)
        if not span and mention.looks_like_id and mention.id in evidence:
            return find_span(self.all_spans, mention)
        return span

    def _is_other_id(self, mention: Mention, evidence: str) -> bool:
        """A trace's id, or a value that spans hold, such as a request id or a model's name."""
        if find_trace(self.spans, mention):
            return True
        if mention.word.lower() not in evidence.lower():
            return False
        if mention.called_span:  # Neither a question nor text inside a span can make one up.
            return bool(self.spans.find(Selection(name=mention.word), limit=1))
        if not mention.is_binary and not (mention.label and mention.word.isdigit()):
            return True
        in_text = self.spans.find(Selection(text=mention.word), limit=1)
        return bool(in_text or find_trace(self.all_spans, mention))


def _figures_of(span: Span) -> str:
    cost = span.cost and dollars(span.cost)
    usage = f"{span.input_tokens} {span.output_tokens} {span.cached_tokens} {cost}"
    return f"{span.start_ns} {span.duration_ns}ns {usage}"
