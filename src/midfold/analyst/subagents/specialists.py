"""Search and Augment, as the main agent calls them."""

import asyncio
import hashlib
from dataclasses import replace

from midfold.analyst.answer import Answer
from midfold.analyst.checking import Checker
from midfold.analyst.conversations import Turn
from midfold.analyst.events import Listener, Subagent, ToolReturned
from midfold.analyst.subagents.discovery import Discovery
from midfold.analyst.subagents.items import ItemSelection, Part, Unit
from midfold.analyst.subagents.labelling import Labelling, check_label_name
from midfold.analyst.subagents.questions import NO, YES, Question, split_choices
from midfold.analyst.subagents.reports import augment_report, search_report
from midfold.analyst.subagents.team import Team
from midfold.analyst.tools import Tool
from midfold.errors import MidfoldError
from midfold.traces.store.span_store import SpanStore

PROGRESS_STEPS = 10
DISCOVER = "auto"

# Each word here costs a small model time and accuracy.
_SEARCH = (
    "Slow. A subagent reads every span that meets the SQL condition `where`, to judge its "
    "meaning by a yes/no `question`. `read`: output, input or all."
)
_AUGMENT = (
    "Slow. A subagent stores a label for each span that meets `where`: one of `choices` "
    "(a,b,c; or auto, to discover them), a `score` of 1 to N, N `variations`, or else free text."
)


class Specialists:
    def __init__(self, team: Team, spans: SpanStore) -> None:
        self._team, self._spans = team, spans

    def tools(self) -> list[Tool]:
        return [Tool("deep_search", _SEARCH, self.search), Tool("augment", _AUGMENT, self.augment)]

    async def search(self, question: str, where: str, read: Part) -> str:
        model, asked = self._team.model, Question(question, (YES, NO))
        name = (
            "search_" + hashlib.sha256(f"{model.name} {read} {question}".encode()).hexdigest()[:8]
        )
        selection = ItemSelection(where, "span", read)
        job = await asyncio.to_thread(
            Labelling, name, asked, selection, self._spans, model, is_search=True
        )
        return await self._run(f"Search: {question}", job)

    async def augment(
        self,
        name: str,
        instruction: str,
        where: str = "",
        read: Part = "all",
        per: Unit = "span",
        choices: str = "",
        score: int = 0,
        variations: int = 0,
    ) -> str:
        model = self._team.model
        selection, named = ItemSelection(where, per, read), split_choices(choices)
        if named == (DISCOVER,):
            check_label_name(name)
            discovery = Discovery(name, instruction, selection, self._spans, model)
            named = discovery.stored() or await discovery.categories()
            self._team.usage[f"{name}:categories"] = discovery.reader.usage
        asked = Question(instruction, named, score, variations)
        job = await asyncio.to_thread(Labelling, name, asked, selection, self._spans, model)
        return await self._run(f"Augment: {instruction}", job)

    async def _run(self, task: str, job: Labelling) -> str:
        """Its conversation opens with the task and the report. Then each request is a turn."""
        self._check_size(job)
        team, save = self._team, self._team.conversations.save
        async with team.start(task) as (name, show):
            opening = Turn(task)
            save(name, opening)
            job.reader.on_reply = lambda ask, said: save(name, Turn(ask, "answered", Answer(said)))
            try:
                report = await self._work(job, show)
            except BaseException:
                save(name, replace(opening, status="stopped", error=job.coverage("Read")))
                raise
            finally:
                team.usage[name] = job.reader.usage
            save(name, replace(opening, status="answered", answer=Answer(report)))
        team.emit(Subagent(name, task, "done" if job.is_complete else "failed"))
        return report

    def _check_size(self, job: Labelling) -> None:
        if not job.items:
            advice = "Read all." if job.empty else "Try a wider condition."
            raise MidfoldError(f"There is nothing to read in that selection. {advice}")
        estimate, limit = job.estimate, self._team.limits.tokens
        needed = estimate.input_tokens + estimate.output_tokens
        if limit and needed > limit:
            raise MidfoldError(
                f"Nothing was read: the selection needs {needed:,} tokens, and the limit is "
                f"{limit:,}. Narrow `where`, or read only the input or the output. "
                "The user can raise MIDFOLD_SUBAGENT_TOKENS, or run `midfold augment`."
            )

    async def _work(self, job: Labelling, show: Listener) -> str:
        shown, seconds = 0, self._team.limits.seconds

        def on_progress() -> None:
            nonlocal shown
            done, total = len(job.values), len(job.items)
            if (step := PROGRESS_STEPS * done // total) > shown:
                shown = step
                show(ToolReturned("", "progress", f"Read {done:,} of {total:,}."))

        show(ToolReturned("", "progress", job.estimate.describe(self._team.model)))
        try:
            async with asyncio.timeout(seconds):
                await job.run(self._team.workers, on_progress)
                return await self._report(job)
        except TimeoutError:
            job.problem = f"Time ran out after {seconds:g} s. Asking again resumes."
            return await self._report(job)

    async def _report(self, job: Labelling) -> str:
        size = self._team.report_tokens
        if job.is_search:
            return await search_report(job, Checker(self._spans, self._spans), size)
        return augment_report(job, size)
