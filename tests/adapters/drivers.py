"""One way to hold a conversation in each framework, so that all adapters take the same tests."""

import asyncio
import json
import uuid

import agents
import pydantic_ai
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from openai import AsyncOpenAI
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from midfold.adapters import langchain, openai_agents
from midfold.adapters import pydantic_ai as pydantic_adapter

pydantic_ai.BANNER_ENABLED = False

MODELS = {"chat": "compatible", "responses": "gpt-6.1-sol", "anthropic": "claude-opus-5-5"}
INSTRUCTIONS = "You answer questions about orders."


def order_text(number, lines=12):
    return "\n".join(
        f"Order {number} passed depot {n} on its way north and was handled with care, seal "
        + uuid.uuid5(uuid.NAMESPACE_OID, f"{number}/{n}").hex[:8]
        for n in range(lines)
    )


def read_order(number: int, lines: int = 12) -> str:
    """Read the history of an order."""
    return order_text(number, lines)


def save_report(text: str) -> str:
    """Save a report."""
    return "Saved."


TOOLS = (read_order, save_report)


class Driver:
    """`run`, `arun` and `stream` take a history and a prompt, and return the new history."""

    user = None  # the run's context, which `user_in` reads from what the framework hands on

    @staticmethod
    def user_in(run):
        return run.deps if isinstance(run, pydantic_ai.RunContext) else run.context

    def ask(self, history, prompt, mode="async"):
        if mode == "sync":
            return self.run(history, prompt)
        return self.wait((self.arun if mode == "async" else self.stream)(history, prompt))

    def wait(self, work):
        # The frameworks' sync entry points use this loop too, and clients are bound to one loop.
        return asyncio.get_event_loop().run_until_complete(work)


class PydanticAI(Driver):
    def __init__(self, api, provider, session, instructions=INSTRUCTIONS, tools=TOOLS, **options):
        self.streamed = ""
        self.agent = pydantic_ai.Agent(
            self.model(api, provider),
            instructions=instructions,
            tools=tools,
            capabilities=[pydantic_adapter.Midfold(session, **options)],
        )

    @staticmethod
    def model(api, provider):
        if api == "anthropic":
            anthropic = AnthropicProvider(base_url=provider.url, api_key="test")
            return AnthropicModel(MODELS[api], provider=anthropic)
        kind = OpenAIChatModel if api == "chat" else OpenAIResponsesModel
        return kind(
            MODELS[api], provider=OpenAIProvider(base_url=provider.openai_url, api_key="test")
        )

    def run(self, history, prompt):
        return self.agent.run_sync(prompt, message_history=history, deps=self.user).all_messages()

    async def arun(self, history, prompt):
        return (
            await self.agent.run(prompt, message_history=history, deps=self.user)
        ).all_messages()

    async def stream(self, history, prompt):
        async with self.agent.run_stream(prompt, message_history=history, deps=self.user) as run:
            async for text in run.stream_text(delta=True, debounce_by=None):
                self.streamed += text
        return run.all_messages()

    def dump(self, history):
        return pydantic_ai.messages.ModelMessagesTypeAdapter.dump_json(history).decode()


class LangChain(Driver):
    def __init__(self, api, provider, session, instructions=INSTRUCTIONS, tools=TOOLS, **options):
        self.streamed = ""
        self.agent = create_agent(
            self.model(api, provider),
            tools,
            system_prompt=instructions,
            middleware=[langchain.Midfold(session, **options)],
        )

    @staticmethod
    def model(api, provider):
        if api == "anthropic":
            return ChatAnthropic(
                model=MODELS[api], base_url=provider.url, api_key="test", max_tokens=999
            )
        return ChatOpenAI(
            model=MODELS[api],
            base_url=provider.openai_url,
            api_key="test",
            use_responses_api=api == "responses",
            stream_usage=True,
        )

    def run(self, history, prompt):
        return self.agent.invoke(self.state(history, prompt), context=self.user)["messages"]

    async def arun(self, history, prompt):
        return (await self.agent.ainvoke(self.state(history, prompt), context=self.user))[
            "messages"
        ]

    async def stream(self, history, prompt):
        modes = ["messages", "values"]
        async for mode, data in self.agent.astream(
            self.state(history, prompt), stream_mode=modes, context=self.user
        ):
            if mode == "values":
                history = data["messages"]
            elif data[1]["langgraph_node"] == "model":
                self.streamed += data[0].text
        return history

    def state(self, history, prompt):
        return {"messages": [*history, {"role": "user", "content": prompt}]}

    def dump(self, history):
        return json.dumps([message.model_dump() for message in history])


class OpenAIAgents(Driver):
    def __init__(self, api, provider, session, instructions=INSTRUCTIONS, tools=TOOLS, **options):
        self.streamed = ""
        agent = agents.Agent(
            name="Orders",
            model=self.model(api, provider),
            instructions=instructions,
            model_settings=agents.ModelSettings(include_usage=True),
            tools=[agents.function_tool(tool) for tool in tools],
        )
        self.agent = openai_agents.Midfold(session, **options).wrap(agent)

    @staticmethod
    def model(api, provider):
        kind = agents.OpenAIChatCompletionsModel if api == "chat" else agents.OpenAIResponsesModel
        return kind(MODELS[api], AsyncOpenAI(base_url=provider.openai_url, api_key="test"))

    def run(self, history, prompt):
        return agents.Runner.run_sync(
            self.agent, self.items(history, prompt), context=self.user
        ).to_input_list()

    async def arun(self, history, prompt):
        return (
            await agents.Runner.run(self.agent, self.items(history, prompt), context=self.user)
        ).to_input_list()

    async def stream(self, history, prompt):
        result = agents.Runner.run_streamed(
            self.agent, self.items(history, prompt), context=self.user
        )
        async for event in result.stream_events():
            if (
                event.type == "raw_response_event"
                and event.data.type == "response.output_text.delta"
            ):
                self.streamed += event.data.delta
        return result.to_input_list()

    def items(self, history, prompt):
        return [*history, {"role": "user", "content": prompt}]

    def dump(self, history):
        return json.dumps(history)


FRAMEWORKS = {"pydantic-ai": PydanticAI, "langchain": LangChain, "openai-agents": OpenAIAgents}
PAIRS = [
    (framework, api)
    for framework in FRAMEWORKS
    for api in ("chat", "responses", "anthropic")
    if (framework, api) != ("openai-agents", "anthropic")
]
