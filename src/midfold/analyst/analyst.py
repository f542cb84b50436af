"""One saved conversation about traces. A turn is: brief, reply with tools, check, remember."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pydantic_ai
from pydantic_ai import Agent, AgentRunResult, UsageLimits
from pydantic_ai.exceptions import ModelAPIError, UnexpectedModelBehavior
from pydantic_ai.messages import ModelRequest

from midfold import Memory, Session, View
from midfold.adapters.pydantic_ai import Midfold
from midfold.adapters.pydantic_ai.reading import chat_messages
from midfold.analyst import prompts, telemetry, transcript
from midfold.analyst.answer import Answer
from midfold.analyst.briefing import Briefing
from midfold.analyst.briefing.lookup import Lookup
from midfold.analyst.briefing.open_trace import on_screen
from midfold.analyst.briefing.summary import Summary
from midfold.analyst.checking import Checker
from midfold.analyst.conversations import Conversations
from midfold.analyst.events import Briefed, Listener, Rejected
from midfold.analyst.evidence import evidence
from midfold.analyst.limits import StepLimiter, TurnLimits
from midfold.analyst.remembering import ConversationMemory
from midfold.analyst.running_turn import RunningTurn
from midfold.analyst.small_model import SmallModel
from midfold.analyst.subagents.recall import SubagentRecall
from midfold.analyst.subagents.specialists import Specialists
from midfold.analyst.subagents.team import PLAN, Ask, Team
from midfold.analyst.tools import Tool, trace_tools
from midfold.analyst.transcript import BriefingPart, CorrectionPart
from midfold.errors import MidfoldError
from midfold.models import OpenModel, explain_failure
from midfold.models.watching import BrokenStream
from midfold.notices import Retrying, listening
from midfold.store.database import Database
from midfold.traces.store.span_store import SpanStore

ROOMY_WINDOW = 4_096  # In less, the schemas of these tools would crowd out the conversation.
EXTRA_TOOLS = ("analyse", "augment", "deep_search", "plan", "transcript")
RESULT_SHARE = 5  # One result takes at most a fifth of the budget.


@dataclass(frozen=True)
class Workspace:
    """What all of a process's conversations share."""

    model: OpenModel
    spans: SpanStore
    database: Database
    memory: Memory | None = None


class Analyst:
    """Starts the conversation `name`, or resumes it. With `trace_ids`, it is about those only."""

    def __init__(
        self,
        workspace: Workspace,
        name: str | None = None,
        trace_ids: Collection[str] | None = None,
        limits: TurnLimits | None = None,
    ) -> None:
        self.workspace = workspace
        self.model = model = workspace.model
        self.limits = limits or TurnLimits(model.profile.steps)
        scope = None if workspace.memory is None else workspace.memory.scope
        self.conversations = Conversations(workspace.database, scope)
        self.conversation = self.conversations.open(name, trace_ids)
        self.name = self.conversation.name
        self.memory = memory = workspace.memory if self.conversation.remembers else None
        self.view: View | None = None  # the last that was sent
        budget = model.window - model.max_output
        self.result_tokens = min(model.profile.result_tokens, budget // RESULT_SHARE)
        self._session = Session(
            budget,
            store=workspace.database,
            memory=memory,
            scope=self.conversations.scope,
            mask=model.mask,
        )
        self._remembering = memory and ConversationMemory(memory, self.name, model.mask)
        self._summary: Summary | None = None

    @property
    def spans(self) -> SpanStore:
        """The spans that this conversation is about, as its model may see them."""
        return self._unmasked.masked() if self.model.leaves_machine else self._unmasked

    @property
    def _baseline(self) -> SpanStore | None:
        if (trace_ids := self.conversation.baseline_ids) is None:
            return None
        spans = self.workspace.spans.within(trace_ids)
        return spans.masked() if self.model.leaves_machine else spans

    @property
    def _unmasked(self) -> SpanStore:
        spans, trace_ids = self.workspace.spans, self.conversation.trace_ids
        return spans if trace_ids is None else spans.within(trace_ids)

    async def ask(
        self,
        question: str,
        on_event: Listener = lambda event: None,
        stream: bool = False,
        open_trace: str | None = None,
    ) -> Answer:
        """`open_trace` is the id of the trace that the user is looking at."""
        question = question.encode(errors="replace").decode().strip()
        if not question:
            raise MidfoldError("The question is empty.")
        self.conversation = self.conversations.get(self.name)
        in_words = self.model.profile.is_guided
        with RunningTurn(self.conversations, self.name, question, on_event, in_words) as turn:
            briefings = await asyncio.to_thread(self._brief, turn, open_trace)
            for briefing in briefings:
                turn.emit(Briefed(briefing.about, briefing.text, briefing.counts))
            turn.messages.append(transcript.request(briefings, question, in_words))
            with listening(turn.emit):
                answer = turn.finish(await self._answer(turn, stream))
        await asyncio.to_thread(self._remember, turn, answer)
        return answer

    def _brief(self, turn: RunningTurn, open_trace: str | None) -> list[Briefing]:
        """The summary comes once, and again when the traces change. A lookup comes as needed."""
        summary = Summary(self.spans, self._baseline)
        if self._summary and self._summary.totals == summary.totals:
            summary = self._summary
        self._summary = summary
        briefings = []
        given = transcript.newest_summary(turn.history)
        if not given or given.briefings[0].counts != summary.counts:
            briefings.append(summary.briefing(self.result_tokens * 3 // 2))
            if self._remembering:
                briefings.append(self._remembering.known_problems(summary.problems))
        cited = next((each.answer.citations for each in reversed(turn.earlier) if each.answer), ())
        # A lookup repeats words of the question, without the name that shows one to be a secret.
        question = (self.model.mask or str)(turn.question)
        briefings.append(Lookup(summary, question, cited).briefing(self.result_tokens))
        if open_trace and summary.totals.traces > 1:
            briefings.append(on_screen(self.spans, open_trace))
        return [briefing for briefing in briefings if briefing.lines]

    async def _answer(self, turn: RunningTurn, stream: bool) -> Answer:
        """An answer that fails its check goes back to the model once."""
        seconds = self.limits.seconds
        deadline = seconds and asyncio.get_running_loop().time() + seconds
        attempt = partial(self._attempt, self._agent(turn), turn, stream, deadline)
        answer = await attempt()
        if answer.cut_off or not answer.unverified:
            return answer
        turn.emit(Rejected(answer.unverified))
        first = len(turn.messages)
        turn.messages.append(ModelRequest([CorrectionPart(prompts.correction(answer.unverified))]))
        with suppress(MidfoldError):  # A marked answer is better than none, or half of one.
            if not (corrected := await attempt()).cut_off:
                return corrected
        del turn.messages[first:]
        return answer

    async def _attempt(
        self, agent: Agent[None, str], turn: RunningTurn, stream: bool, deadline: float | None
    ) -> Answer:
        try:
            async with asyncio.timeout_at(deadline):
                reply = await self._reply(agent, turn, stream)
        except BrokenStream as error:
            turn.emit(Retrying(error.model_name, error.message))
            return await self._attempt(agent, turn, False, deadline)
        except Exception as error:
            if stream and _cannot_stream(error):
                return await self._attempt(agent, turn, False, deadline)
            if failure := self.limits.explain(error) or explain_failure(error, self.model):
                raise failure from error
            raise
        answer = await asyncio.to_thread(self._check, turn, reply.output.strip())
        return answer.ended_by(reply.response.finish_reason)

    async def _reply(
        self, agent: Agent[None, str], turn: RunningTurn, stream: bool
    ) -> AgentRunResult[str]:
        """Ask the model and run the tools that it calls, until it replies with text."""
        async with agent.iter(
            message_history=turn.history + turn.messages,
            conversation_id=self.name,
            usage=turn.usage,
            usage_limits=UsageLimits(request_limit=None, total_tokens_limit=self.limits.tokens),
        ) as run:
            async for node in run:
                if Agent.is_model_request_node(node):
                    if turn.messages[-1].kind == "response":
                        turn.messages.append(node.request)
                    turn.save()
                    if stream:
                        async with node.stream(run.ctx) as draft:
                            await turn.relay(draft)
                elif Agent.is_call_tools_node(node):
                    turn.messages.append(node.model_response)
                    async with node.stream(run.ctx) as calls:
                        await turn.relay(calls)
        assert run.result
        return run.result

    def _check(self, turn: RunningTurn, text: str) -> Answer:
        doubted = {word for it in turn.earlier if it.answer for word in it.answer.unverified}
        known = [evidence(turn.history + turn.messages, turn.notes, doubted)]
        if not self.conversation.parent:  # A subagent's task is a model's, and proves nothing.
            known += [each.question for each in turn.earlier] + [turn.question]
        return Checker(self._unmasked, self.workspace.spans).check(text, "\n".join(known))

    def _remember(self, turn: RunningTurn, answer: Answer) -> None:
        if self._remembering and self._summary:
            messages = turn.history + transcript.without_drafts(turn.messages)
            self._remembering.memory.index(self.name, chat_messages(messages))
            self._remembering.keep_finding(turn.question, answer, self._summary.problems)

    def _agent(self, turn: RunningTurn) -> Agent[None, str]:
        def on_view(view: View) -> None:
            self.view = view
            turn.saw(view)

        model, size = self.model.guarded, self.result_tokens
        data = transcript.newest_summary(turn.history + turn.messages), turn.messages[0].parts[0]
        pin = partial(_pinned, [part.content for part in data if isinstance(part, BriefingPart)])
        return Agent(
            SmallModel(model) if self.model.profile.is_guided else model,
            name="analyst",
            instructions=prompts.INSTRUCTIONS,
            tools=[_for_agent(tool) for tool in self._tools(turn)],
            capabilities=[
                StepLimiter(self.limits.steps),
                Midfold(self._session, pin=pin, on_view=on_view),
                SubagentRecall(self.conversations, self.name, size, self.model.mask or str),
                *telemetry.capabilities(),
            ],
            # A guided step has a prompt of its own making, with no place for cache marks.
            model_settings={**self.model.settings, "cache": not self.model.profile.is_guided},
            retries={"tools": self.limits.steps + 1},
        )

    def _tools(self, turn: RunningTurn) -> list[Tool]:
        spans, size = self.spans, self.result_tokens
        is_brief = self.model.profile.is_guided or self.model.window < 4 * ROOMY_WINDOW
        tools = trace_tools(spans, size, prompts.DELEGATE_HINT, self._summary, is_brief)
        if self._remembering:
            questions = [*(each.question for each in turn.earlier[-1:]), turn.question]
            tools += self._remembering.tools(questions, size)
        model = self.model.helper or self.model
        team = Team(model, self.conversations, self.name, size, turn.emit, turn.subagent_usage)
        tools += Specialists(team, spans).tools()
        if not self.conversation.parent:  # A subagent has the specialists, but cannot delegate.
            tools.append(team.delegation(self._subagent))
            if not self.model.profile.is_guided:  # A small model has too few steps for a plan.
                tools.append(PLAN)
        is_cramped = self.model.window < ROOMY_WINDOW
        return [tool for tool in tools if not (is_cramped and tool.name in EXTRA_TOOLS)]

    def _subagent(self, name: str, model: OpenModel, limits: TurnLimits) -> Ask:
        """It has the same traces, a conversation of its own, and no memory."""
        workspace = replace(self.workspace, model=model, spans=self.spans)
        return Analyst(workspace, name, self.conversation.trace_ids, limits).ask


def _pinned(data: Sequence[object], messages: list[dict[str, Any]]) -> list[int]:
    """What folding must leave: the newest plan, and `data`, the summary and this turn's facts."""
    newest = {}
    for position, message in enumerate(messages):
        if any(call["function"]["name"] == PLAN.name for call in message.get("tool_calls", ())):
            newest[PLAN.name] = position
        elif message["content"] in data:
            newest[message["content"]] = position
    return sorted(newest.values())


def _cannot_stream(error: Exception) -> bool:
    """Some servers cannot, or not with tools."""
    if not isinstance(error, ModelAPIError | UnexpectedModelBehavior):
        return False
    return getattr(error, "status_code", None) in (400, 422, 501) or "stream" in str(error).lower()


def _for_agent(tool: Tool) -> pydantic_ai.Tool[None]:
    async def call(**arguments: Any) -> str:
        result = await tool.call(arguments)
        if result.is_error:
            raise pydantic_ai.ToolFailed(result.text)
        return result.text

    return pydantic_ai.Tool.from_schema(call, tool.name, tool.description, tool.parameters)
