"""A call that waits for an approval is the framework's own kind of approval."""

import asyncio
import json
import uuid

import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic_ai.messages import ModelMessagesTypeAdapter as Stored
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel
from test_docs import FakeWithTools

import wardian
from wardian.adapters import langchain, openai_agents
from wardian.adapters import pydantic_ai as for_pydantic


class Chat:
    """`ask` and `decide` say whether the run waits. `told` has what the model has read."""

    def __init__(self, conversation, state=None):
        self.conversation, self.state = conversation, state
        self.calls, self.told = [], []
        self.restart()

    def restart(self):
        self.dispatcher = self.tools = None
        functions = {
            "look": lambda: self.calls.append("look"),
            "pay": wardian.Function(lambda n: self.calls.append(n) or n, changes_state=True),
        }
        options = {"functions": functions, "approve": lambda _: wardian.DEFER, "state": self.state}
        self.dispatcher = wardian.Dispatcher(wardian.Sandbox(**options))

    def new_tools(self):
        return self.adapter.tools(self.dispatcher, conversation=self.conversation)


class PydanticAi(Chat):
    adapter, history = for_pydantic, None

    def ask(self, code):
        return self.run([ToolCallPart("run_python", {"code": code})], "go")

    def decide(self, is_approved):
        results = pydantic_ai.DeferredToolResults(approvals={self.waiting: is_approved})
        return self.run([], deferred_tool_results=results)

    def run(self, parts, *prompt, **options):
        parts = [TextPart("done"), *parts]
        model = FunctionModel(lambda *_: ModelResponse([parts.pop()]))
        outputs = [str, pydantic_ai.DeferredToolRequests]
        agent = pydantic_ai.Agent(model, tools=self.new_tools(), output_type=outputs)
        history = self.history and Stored.validate_json(self.history)
        ran = asyncio.run(agent.run(*prompt, message_history=history, **options))
        new = [part for message in ran.new_messages() for part in message.parts]
        self.told += [part.content for part in new if isinstance(part, ToolReturnPart)]
        if ran.output == "done":
            self.history = ran.all_messages_json()
            return False
        self.history, self.waiting = ran.all_messages_json(), ran.output.approvals[0].tool_call_id
        assert ran.output.metadata[self.waiting]["pending"][0]["name"] == "pay"
        return True


class LangChain(Chat):
    adapter = langchain

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.saver = InMemorySaver()

    def ask(self, code):
        call = {"name": "run_python", "args": {"code": code}, "id": str(uuid.uuid4())}
        return self.run([AIMessage("", tool_calls=[call])], {"messages": ["go"]})

    def decide(self, is_approved):
        return self.run([], Command(resume=is_approved))

    def invoke(self, agent, *arguments):
        return agent.invoke(*arguments)

    def run(self, replies, given):
        model = FakeWithTools(messages=iter([*replies, "done"]))
        agent = create_agent(model, self.new_tools(), checkpointer=self.saver)
        ran = self.invoke(agent, given, {"configurable": {"thread_id": "thread"}})
        self.told = [it.text for it in ran["messages"] if isinstance(it, ToolMessage)]
        waits = ran.get("__interrupt__", [])
        assert all(it.value["pending"][0]["name"] == "pay" for it in waits)
        return bool(waits)


class LangChainAsync(LangChain):
    def invoke(self, agent, *arguments):
        return asyncio.run(agent.ainvoke(*arguments))


class OpenAiAgents(Chat):
    adapter, history = openai_agents, ()

    def ask(self, code):
        call = function_call("run_python", {"code": code}, call_id=str(uuid.uuid4()))
        return self.run(self.agent([call]), [*self.history, {"role": "user", "content": "go"}])

    def decide(self, is_approved):
        agent = self.agent()
        state = asyncio.run(agents.RunState.from_string(agent, self.stored))
        (state.approve if is_approved else state.reject)(state.get_interruptions()[0])
        return self.run(agent, state)

    def agent(self, *steps):
        model = ScriptedModel([*steps, [assistant_message("done")]])
        return agents.Agent(name="a", model=model, tools=self.new_tools())

    def run(self, agent, given):
        config = agents.RunConfig(tracing_disabled=True)
        ran = asyncio.run(agents.Runner.run(agent, given, run_config=config))
        if ran.interruptions:
            self.stored = ran.to_state().to_string()
            return True
        self.history = ran.to_input_list()
        self.told = [
            it["output"] for it in self.history if it.get("type") == "function_call_output"
        ]
        return False


each_framework = pytest.mark.parametrize(
    "Kind", [PydanticAi, LangChain, LangChainAsync, OpenAiAgents]
)
named_or_not = pytest.mark.parametrize("conversation", ["chat", None])


def last_result(chat):
    return json.loads(chat.told[-1])["result"]


@each_framework
@named_or_not
def test_a_yes_lets_the_code_go_on_and_nothing_runs_twice(Kind, conversation):
    chat = Kind(conversation)
    assert not chat.ask("look(); n = 5")
    assert chat.ask("look(); paid = pay(n); paid + 1") and chat.calls == ["look"] * 2
    assert not chat.decide(True)
    assert (last_result(chat), chat.calls) == (6, ["look", "look", 5])
    assert not chat.ask("paid") and last_result(chat) == 5
    assert not any("suspended" in text for text in chat.told)


@each_framework
@named_or_not
def test_after_a_no_the_conversation_goes_on(Kind, conversation):
    chat = Kind(conversation)
    assert not chat.ask("n = 5")
    assert chat.ask("pay(n)")
    assert not chat.decide(False)
    assert not chat.ask("n")
    assert (last_result(chat), chat.calls) == (5, [])


@each_framework
def test_one_yes_never_covers_a_later_payment(Kind):
    chat = Kind("chat")
    assert chat.ask("pay(1) + pay(2)")
    waits_again = chat.decide(True)
    assert chat.calls == [1]
    if Kind is OpenAiAgents:
        assert not waits_again and "calls of their own" in chat.told[-1]
    else:
        assert waits_again and not chat.decide(True)
        assert (last_result(chat), chat.calls) == (3, [1, 2])


def test_an_old_yes_does_not_approve_the_call_that_waits_now():
    chat = PydanticAi("chat")
    assert chat.ask("pay(1)")
    old = chat.history, chat.waiting
    chat.history = None
    assert chat.ask("pay(1000)")
    chat.history, chat.waiting = old
    assert chat.decide(True) and chat.calls == []
