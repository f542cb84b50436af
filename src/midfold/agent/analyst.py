"""One saved conversation about traces."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from pydantic_ai.messages import ModelMessage, ModelRequest, UserPromptPart

from midfold import Memory, Session, View
from midfold.adapters.pydantic_ai import Midfold, chat_messages
from midfold.agent import prompts, telemetry, transcript
from midfold.agent.answer import Answer
from midfold.agent.briefing.lookup import Lookup
from midfold.agent.briefing.summary import Summary, headline
from midfold.agent.checking import Checker
from midfold.agent.conversations import Conversations, Turn
from midfold.agent.events import Briefed, Listener
from midfold.agent.loop import Loop
from midfold.agent.masking import masked_store
from midfold.agent.models import OpenModel
from midfold.agent.recording import Recording
from midfold.agent.remembering import Remembering, check_scope
from midfold.agent.subagents.recall import SubagentRecall
from midfold.agent.subagents.tools import with_subagents
from midfold.agent.tools import Tool, trace_tools
from midfold.agent.turn import Limits, TurnContext
from midfold.errors import MidfoldError
from midfold.store.database import Database
from midfold.traces.store.base import SpanStore

# A local model reads slowly, and gains nothing from more steps or longer results.
LOCAL_LIMITS = Limits(steps=2)
LOCAL_RESULT_TOKENS, HOSTED_RESULT_TOKENS = 700, 6_000
ROOMY_WINDOW = 4_096  # In less, the schemas of these tools would crowd out the conversation.
EXTRA_TOOLS = ("analyse", "augment", "deep_search", "plan")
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
        limits: Limits | None = None,
    ) -> None:
        self.workspace = workspace
        self.model = model = workspace.model
        self.limits = limits or (Limits() if model.is_hosted else LOCAL_LIMITS)
        self.conversations = Conversations(workspace.database)
        if name and workspace.memory is not None:
            check_scope(workspace.database, workspace.memory, name)
        self.conversation = self.conversations.open(name, trace_ids)
        self.name = self.conversation.name
        self.depth = 0
        self.view: View | None = None  # the last that was sent
        self._summary: Summary | None = None
        budget = model.window - model.max_output
        most = HOSTED_RESULT_TOKENS if model.is_hosted else LOCAL_RESULT_TOKENS
        self.result_tokens = min(most, budget // RESULT_SHARE)
        self.memory = memory = workspace.memory if self.conversation.remembers else None
        self.session = Session(budget, store=workspace.database, memory=memory, name=self.name)
        self._remembering = Remembering(memory, self.name) if memory is not None else None

    @property
    def spans(self) -> SpanStore:
        """The spans that this conversation is about, as its model may see them."""
        return masked_store(self._scoped) if self.model.is_hosted else self._scoped

    @property
    def _scoped(self) -> SpanStore:
        spans, scope = self.workspace.spans, self.conversation.trace_ids
        return spans if scope is None else spans.within(scope)

    async def ask(
        self, question: str, on_event: Listener = lambda event: None, stream: bool = False
    ) -> Answer:
        """The history is read afresh, since another process may have taken the last turn."""
        question = question.encode(errors="replace").decode().strip()
        if not question:
            raise MidfoldError("The question is empty.")
        self.conversation = self.conversations.get(self.name)
        turns = self.conversations.turns(self.name)
        history = transcript.history(turns)
        with Recording(self.conversations, self.name, question, on_event) as recording:
            context = TurnContext(self, question, recording.emit)
            briefings = await asyncio.to_thread(self._briefings, question, turns, history)
            for briefing in briefings:
                recording.emit(briefing)
            data = "\n".join(prompts.data(each.subject, each.text) for each in briefings)
            request = ModelRequest([UserPromptPart(text) for text in (data, question) if text])
            answer = await self._loop(context, turns, recording, stream).run(history, request)
            answer = replace(answer, subagent_usage=context.subagent_usage)
            recording.finish(answer)
        await asyncio.to_thread(self._remember, question, answer, history + recording.messages)
        return answer

    def child(self, model: OpenModel | None = None, limits: Limits | None = None) -> "Analyst":
        """A subagent: the same traces, a conversation of its own, and no memory."""
        workspace = replace(self.workspace, model=model or self.model, spans=self.spans)
        name = self.conversations.open_child(self.name).name
        child = Analyst(workspace, name, self.conversation.trace_ids, limits)
        child.depth = self.depth + 1
        return child

    def _briefings(
        self, question: str, turns: Sequence[Turn], history: list[ModelMessage]
    ) -> list[Briefed]:
        """The summary comes once, and again when the traces change. A lookup comes as needed."""
        summary = self._summary = self._current_summary()
        facts = {}
        opening = prompts.data_opening(prompts.SUMMARY)
        given = [text for text in transcript.user_texts(history) if text.startswith(opening)]
        if not given or not given[-1].startswith(opening + headline(summary.totals)):
            facts[prompts.SUMMARY] = summary.text(self.result_tokens * 3 // 2)
            if self._remembering:
                facts["earlier conversations"] = self._remembering.known_problems(summary.problems)
        cited = next((turn.answer.citations for turn in reversed(turns) if turn.answer), ())
        facts[prompts.LOOKUP] = Lookup(summary, question, cited).text(self.result_tokens)
        return [Briefed(subject, text) for subject, text in facts.items() if text]

    def _current_summary(self) -> Summary:
        fresh = Summary(self.spans)
        return self._summary if self._summary and self._summary.totals == fresh.totals else fresh

    def _loop(
        self, context: TurnContext, turns: Sequence[Turn], recording: Recording, stream: bool
    ) -> Loop:
        checker = Checker(self._scoped, self.workspace.spans)

        def on_view(view: View) -> None:
            self.view = view
            recording.saw(view)

        def check(text: str, messages: list[ModelMessage]) -> Answer:
            evidence = transcript.evidence(messages, recording.shown)
            if self.depth:  # A subagent's question was written by a model, and proves nothing.
                evidence = evidence.replace(context.question, "", 1)
            return checker.check(text, evidence)

        engine = Midfold(self.session, pin=transcript.pinned, on_view=on_view)
        tools = self._tools(context, turns)
        transcripts = SubagentRecall(self.conversations, self.name, self.result_tokens)
        hooks = [engine, transcripts, *telemetry.capabilities()]
        return Loop(
            self.model, tools, hooks, self.limits, check, recording.emit, recording.save, stream
        )

    def _tools(self, context: TurnContext, turns: Sequence[Turn]) -> list[Tool]:
        tools = trace_tools(self.spans, self.result_tokens)
        if self._remembering:
            questions = [*(turn.question for turn in turns[-1:]), context.question]
            tools += self._remembering.tools(questions, self.result_tokens)
        tools = with_subagents(tools, context)
        is_cramped = self.model.window < ROOMY_WINDOW
        return [tool for tool in tools if not (is_cramped and tool.name in EXTRA_TOOLS)]

    def _remember(self, question: str, answer: Answer, messages: list[ModelMessage]) -> None:
        if self._remembering and self._summary:
            self._remembering.memory.index(self.name, chat_messages(messages))
            self._remembering.keep_finding(question, answer, self._summary.problems)
