"""The adapters that give an agent tools, each against its real framework."""

import json

import pytest
from drivers import LangChain, LangChainAsync, OpenAiAgents, PydanticAi, python, results
from langchain_core.messages import AIMessage, HumanMessage
from programs import DRAW, PNG_IN_BASE64

import wardian
from wardian.adapters import langchain

each_framework = pytest.mark.parametrize(
    "Driver", [OpenAiAgents, PydanticAi, LangChain, LangChainAsync]
)


@pytest.fixture
def sandbox():
    return wardian.Sandbox()


@each_framework
def test_a_run_has_a_session_that_no_other_run_sees(Driver):
    driver = Driver(None)
    assert results(driver.run(python("x = 20", "x + 1"))) == [None, 21]
    assert results(driver.run(python("x"))) == ["NameError"]


@each_framework
def test_a_conversation_keeps_its_session_from_run_to_run(Driver, sandbox):
    long = "a" * 300
    Driver(sandbox, conversation=long).run(python("x = 'ours'"))
    assert results(Driver(sandbox, conversation=long).run(python("x"))) == ["ours"]
    assert results(Driver(sandbox, conversation=long + "b").run(python("x"))) == ["NameError"]


@each_framework
def test_the_application_can_name_the_conversation_and_reach_its_session(Driver, sandbox):
    dispatcher = wardian.Dispatcher(sandbox)
    Driver(dispatcher, conversation="chat").run(python("x = 1"), "another")
    Driver(dispatcher, conversation=lambda context: "chat").run(python("x += 1"))
    assert dispatcher.session("chat").eval("x") == 2


@each_framework
def test_a_model_cannot_choose_another_conversations_session(Driver, sandbox):
    driver = Driver(sandbox)
    Driver(sandbox, conversation="victim").run(python("secret = 1"))
    calls = [("run_python", {"code": "secret", "session": "victim"})]
    assert results(driver.run(calls, "other")) == ["NameError"]
    assert set(driver.offered) == {
        "run_python",
        "write_file",
        "edit_file",
        "read_file",
        "list_files",
    }
    assert "All calls share one session" in driver.offered["run_python"][0]
    assert all("session" not in json.dumps(schema) for _, schema in driver.offered.values())


@each_framework
def test_the_model_sees_tracebacks_and_bad_arguments_and_goes_on(Driver, sandbox):
    calls = [*python("1 / 0", "1 / 0", "1 / 0"), ("run_python", {"cod": "1"}), *python("6 * 7")]
    *failures, bad, good = Driver(sandbox).run(calls)
    assert len(failures) == 3 and all("Traceback" in text for text, _ in failures)
    assert bad[0].startswith("Error: run_python") and results([good]) == [42]


@each_framework
def test_files_are_shared_and_a_figure_reaches_the_model(Driver, sandbox):
    write = ("write_file", {"path": "n.txt", "content": "7"})
    _, read, (text, [image]) = Driver(sandbox).run([write, *python("open('n.txt').read()", DRAW)])
    assert results([read]) == ["7"]
    assert "figure.png" in text and image.startswith(PNG_IN_BASE64)


@each_framework
def test_host_functions_and_the_applications_tools_are_there(Driver):
    async def price(item):
        return 3

    schema = {"type": "object", "properties": {"config": {"type": "string"}}}
    tool = wardian.Tool("echo", lambda config: {"result": config}, schema)
    dispatcher = wardian.Dispatcher(wardian.Sandbox(functions={"price": price}), [tool])
    calls = [*python("price('tea') * 2"), ("echo", {"config": "x"})]
    assert results(Driver(dispatcher).run(calls)) == [6, "x"]


@each_framework
def test_conversations_that_are_over_keep_out_no_new_one(Driver, tmp_path):
    (tmp_path / "p.toml").write_text("version = 1\n[sessions]\nmax = 2\n")
    driver = Driver(wardian.Sandbox(tmp_path / "p.toml"))
    for _ in range(5):
        assert results(driver.run(python("1"))) == [1]


def test_a_langchain_tool_outside_an_agent_needs_to_be_told_the_conversation(sandbox):
    [run_python, *_] = langchain.tools(sandbox)
    with pytest.raises(ValueError, match="thread_id"):
        run_python.invoke({"code": "1"})
    assert '"result":1' in run_python.invoke({"code": "1"}, {"configurable": {"thread_id": 0}})


def test_langchain_runs_that_start_with_the_same_messages_share_nothing(sandbox):
    driver, start = LangChain(sandbox), [HumanMessage("go"), AIMessage("One moment")]
    driver.run(python("secret = 1"), messages=start)
    assert results(driver.run(python("secret"), messages=start)) == ["NameError"]


@each_framework
def test_an_id_whose_text_could_be_only_its_address_is_refused(Driver, sandbox):
    with pytest.raises(Exception, match="must be a str, an int or a UUID, not a object"):
        Driver(sandbox, conversation=lambda context: object()).run(python("1"))


def test_a_run_keeps_its_session_from_one_set_of_tools_to_another(sandbox):
    driver = OpenAiAgents(sandbox)
    driver.tools[0] = OpenAiAgents(sandbox).tools[0]
    calls = [("write_file", {"path": "n", "content": "7"}), *python("open('n').read()")]
    assert results(driver.run(calls))[1] == "7"


def test_arguments_that_are_no_object_use_up_none_of_pydantic_ais_retries(sandbox):
    calls = [("run_python", text) for text in ('{"code": "1', '["1"]', '"print(1)"', "null")]
    answers = PydanticAi(sandbox).run(calls)
    assert [text.startswith("Error: run_python") for text, _ in answers] == [True] * 4
