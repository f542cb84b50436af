"""Search and Augment, as the main agent calls them."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from midfold.agent.answer import Answer
from midfold.agent.checking import Checker
from midfold.agent.conversations import Turn
from midfold.agent.events import ToolReturned
from midfold.agent.masking import masked_store
from midfold.agent.subagents.items import Part, Scope, Unit
from midfold.agent.subagents.labelling import Labelling
from midfold.agent.subagents.questions import NO, YES, Question, split_choices
from midfold.agent.subagents.reader import Reader
from midfold.agent.subagents.reports import augment_report, search_report
from midfold.agent.subagents.team import Team
from midfold.errors import MidfoldError

PROGRESS_STEPS = 10


@dataclass(frozen=True)
class Specialists:
    team: Team

    async def search(self, question: str, where: str = "", read: Part = "all") -> str:
        asked = Question(question, (YES, NO))
        digest = hashlib.sha256(f"{self.team.model.name} {read} {question}".encode()).hexdigest()
        checker = Checker(self.team.analyst.spans, self.team.analyst.spans)

        def check(text: str, evidence: str) -> str:
            return checker.check(text, evidence).text

        async def report(job: Labelling) -> str:
            return await search_report(job, check, self.team.report_tokens)

        start = partial(
            Labelling, f"search_{digest[:8]}", Scope(where, "span", read), is_search=True
        )
        return await self._specialist(f"Search: {question}", asked, start, report)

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
        asked = Question(instruction, split_choices(choices), score, variations)

        async def report(job: Labelling) -> str:
            return augment_report(job, self.team.report_tokens)

        start = partial(Labelling, name, Scope(where, per, read))
        return await self._specialist(f"Augment: {instruction}", asked, start, report)

    async def _specialist(
        self,
        task: str,
        question: Question,
        start: Callable[..., Labelling],
        report: Callable[[Labelling], Awaitable[str]],
    ) -> str:
        """Its conversation opens with the task and the report. Then each request is a turn."""
        spans, conversations = self.team.analyst.spans, self.team.analyst.conversations
        if self.team.model.is_hosted and not self.team.analyst.model.is_hosted:
            spans = masked_store(spans)

        def record(prompt: str, reply: str) -> None:
            conversations.save(name, Turn(prompt, "answered", Answer(reply)))

        job = await asyncio.to_thread(start, spans, Reader(self.team.model, question, record))
        self._check_size(job)
        async with self.team.place():
            name = conversations.open_child(self.team.analyst.name).name
            opening = Turn(task)
            conversations.save(name, opening)
            self.team.tell(name, task, "started")
            try:
                text = await self._work(job, report, partial(self.team.tell, name, task, "working"))
                opening = replace(opening, status="answered", answer=Answer(text))
            finally:
                self.team.turn.subagent_usage[name] = job.reader.usage
                stopped = replace(opening, status="stopped", error=job.coverage("Read"))
                conversations.save(name, opening if opening.answer else stopped)
        self.team.tell(name, task, "done" if job.is_complete else "failed")
        return text

    def _check_size(self, job: Labelling) -> None:
        if not job.items:
            advice = "Read all." if job.empty else "Try a wider condition."
            raise MidfoldError(f"There is nothing to read in that selection. {advice}")
        estimate, limit = job.estimate, self.team.allowance.tokens
        needed = estimate.input_tokens + estimate.output_tokens
        if needed > limit:
            raise MidfoldError(
                f"Nothing was read: the selection needs {needed:,} tokens, and the limit is "
                f"{limit:,}. Narrow `where`, or read only the input or the output. "
                "The user can raise MIDFOLD_SUBAGENT_TOKENS, or run `midfold augment`."
            )

    async def _work(
        self,
        job: Labelling,
        report: Callable[[Labelling], Awaitable[str]],
        show: Callable[[ToolReturned], None],
    ) -> str:
        shown = 0

        def on_progress() -> None:
            nonlocal shown
            if (step := PROGRESS_STEPS * len(job.values) // len(job.items)) > shown:
                shown = step
                show(
                    ToolReturned("", "progress", f"Read {len(job.values):,} of {len(job.items):,}.")
                )

        show(ToolReturned("", "progress", job.estimate.describe(self.team.model)))
        try:
            async with asyncio.timeout(self.team.allowance.seconds):
                await job.run(self.team.allowance.workers, on_progress)
                return await report(job)
        except TimeoutError:
            job.problem = (
                f"Time ran out after {self.team.allowance.seconds:g} s. Asking again resumes."
            )
            return await report(job)
