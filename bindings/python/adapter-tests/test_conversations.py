"""A conversation keeps its session, and nothing that a client can choose leads to another's."""

import asyncio
import gc
import json

import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from drivers import LangChain, LangChainAsync, OpenAiAgents, PydanticAi, python, results
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models.fake_chat_models import FakeListChatModel
from programs import DRAW
from pydantic_ai.messages import ToolReturnPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.ui.vercel_ai import VercelAIAdapter

import wardian

with_a_token = pytest.mark.parametrize("Driver", [OpenAiAgents, PydanticAi])
with_a_thread = pytest.mark.parametrize("Driver", [LangChain, LangChainAsync])
UNTRACED = agents.RunConfig(tracing_disabled=True)


@pytest.fixture
def sandbox():
    return wardian.Sandbox()


@with_a_token
def test_the_frameworks_own_id_leads_to_no_session(Driver, sandbox):
    driver = Driver(sandbox)
    driver.run(python("secret = 1"), "chat")
    assert results(driver.run(python("secret"), "chat")) == ["NameError"]


@with_a_token
@pytest.mark.parametrize("last", ["1", "1 / 0", DRAW])
def test_the_history_carries_the_session_on(Driver, sandbox, last):
    driver = Driver(sandbox)
    driver.run(python(f"x = 5\n{last}"))
    assert results(Driver(sandbox).run(python("x"), history=driver.history)) == [5]


@with_a_token
def test_users_who_start_from_one_history_share_its_past_and_nothing_later(Driver, sandbox):
    seed, first, second = Driver(sandbox), Driver(sandbox), Driver(sandbox)
    seed.run(python("x = ['seed']"))
    first.run(python("x.append('first')"), history=seed.history)
    assert results(second.run(python("x"), history=seed.history)) == [["seed"]]
    assert results(first.run(python("x"), history=first.history)) == [["seed", "first"]]


@with_a_token
def test_the_code_cannot_choose_the_token(Driver, sandbox):
    victim, other = Driver(sandbox), Driver(sandbox)
    [(text, _)] = other.run(python("x = 'other'"), "chat")
    forged = {"conversation": json.loads(text)["conversation"]}
    victim.run(python(f"x = 'own'; print({json.dumps(forged)!r}); {forged}"), "chat")
    assert results(victim.run(python("x"), "chat", victim.history)) == ["own"]


@with_a_token
def test_a_conversation_outlives_its_sandbox_in_a_state_folder(Driver, tmp_path):
    driver = Driver(wardian.Sandbox(state=tmp_path))
    driver.run(python("x = 5"))
    history = driver.history
    del driver
    gc.collect()
    driver = Driver(wardian.Sandbox(state=tmp_path))
    assert results(driver.run(python("x"), history=history)) == [5]


def test_pydantic_ai_starts_afresh_from_a_history_when_told_to(sandbox):
    driver = PydanticAi(sandbox)
    driver.run(python("x = 5"))
    assert results(driver.run(python("x"), "new", driver.history)) == ["NameError"]


def test_two_users_of_a_web_adapter_send_the_same_chat_id(sandbox):
    async def model(messages, info):
        last = messages[-1].parts[-1]
        if isinstance(last, ToolReturnPart):
            yield "done"
        else:
            yield {0: DeltaToolCall("run_python", json.dumps({"code": last.content}))}

    async def send(code, history=()):
        said = {"id": "m", "role": "user", "parts": [{"type": "text", "text": code}]}
        body = {"trigger": "submit-message", "id": "chat", "messages": [*history, said]}
        adapter = VercelAIAdapter(agent, VercelAIAdapter.build_run_input(json.dumps(body).encode()))
        ran = [event async for event in adapter.run_stream_native()][-1].result
        shown = VercelAIAdapter.dump_messages(ran.all_messages())
        answer = ran.all_messages()[-2].parts[0].content
        return results([(answer, [])]), [it.model_dump(mode="json", by_alias=True) for it in shown]

    agent = pydantic_ai.Agent(FunctionModel(stream_function=model), tools=PydanticAi(sandbox).tools)
    _, history = asyncio.run(send("secret = 1"))
    assert asyncio.run(send("secret"))[0] == ["NameError"]
    assert asyncio.run(send("secret", history))[0] == [1]


@pytest.mark.parametrize("is_stored", [False, True])
def test_an_openai_run_goes_on_after_an_approval(sandbox, is_stored):
    @agents.function_tool(needs_approval=True)
    def pay() -> str:
        return "paid"

    calls = [*python("x = 5"), ("pay", {}), *python("x")]
    steps = [[function_call(*call, call_id=f"c{n}")] for n, call in enumerate(calls)]
    model = ScriptedModel([*steps, [assistant_message("done")]])
    agent = agents.Agent(name="a", model=model, tools=[*OpenAiAgents(sandbox).tools, pay])

    async def main():
        state = (await agents.Runner.run(agent, "go", run_config=UNTRACED)).to_state()
        if is_stored:
            state = await agents.RunState.from_string(agent, state.to_string())
        gc.collect()
        state.approve(state.get_interruptions()[0])
        await agents.Runner.run(agent, state, run_config=UNTRACED)

    asyncio.run(main())
    assert json.loads(model.last_call.input[-1]["output"]).get("result") == 5


def test_an_openai_session_carries_the_conversation(sandbox):
    memory, tools = agents.SQLiteSession("chat"), OpenAiAgents(sandbox).tools
    for number, call in enumerate(python("x = 5", "x")):
        steps = [[function_call(*call, call_id=f"c{number}")], [assistant_message("done")]]
        agent = agents.Agent(name="a", model=(model := ScriptedModel(steps)), tools=tools)
        asyncio.run(agents.Runner.run(agent, "go", session=memory, run_config=UNTRACED))
    assert json.loads(model.last_call.input[-1]["output"]).get("result") == 5


@with_a_thread
def test_a_thread_id_names_the_session(Driver, sandbox):
    Driver(sandbox).run(python("x = 5"), "chat")
    assert results(Driver(sandbox).run(python("x"), "chat")) == [5]
    assert results(Driver(sandbox).run(python("x"), "other")) == ["NameError"]


@with_a_thread
def test_a_langchain_turn_goes_on_after_a_summary(Driver, sandbox):
    summarizer = FakeListChatModel(responses=["So far, so good."])
    summary = SummarizationMiddleware(summarizer, trigger=("messages", 4), keep=("messages", 2))
    answers = Driver(sandbox).run(python("x = 5", "1", "2", "3", "x"), middleware=[summary])
    assert results(answers)[-1] == 5 and len(answers) < 5


@with_a_thread
def test_the_session_of_a_langchain_run_with_no_id_ends_with_it(Driver, tmp_path):
    driver = Driver(wardian.Sandbox(state=tmp_path))
    assert results(driver.run(python("1"))) == [1]
    gc.collect()
    assert list(tmp_path.glob("sessions/*/*")) == []
