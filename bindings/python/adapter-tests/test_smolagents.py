"""The executor, under a real `CodeAgent`."""

import time

from programs import DRAW
from smolagents import ChatMessage, CodeAgent, Model, tool

from wardian.adapters.smolagents import Executor


class Scripted(Model):
    def __init__(self, *programs):
        super().__init__()
        self.programs = list(programs)

    def generate(self, messages, **options):
        self.parts = [part for message in messages for part in message.content]
        self.text = "\n".join(part.get("text", "") for part in self.parts)
        return ChatMessage("assistant", f"<code>\n{self.programs.pop(0)}\n</code>")


def agent_for(*programs, executor=None, tools=(), **options):
    model = Scripted(*programs)
    return CodeAgent(
        list(tools), model, executor=executor or Executor(), verbosity_level=-1, **options
    )


@tool
def price(item: str) -> int:
    """Gives a price.

    Args:
        item: What to look up.
    """
    return {"tea": 3}[item]


def test_code_runs_in_the_sandbox_with_the_agents_tools_and_variables():
    programs = "import sys; cost = price(item='tea') * n", "final_answer([sys.platform, cost])"
    with agent_for(*programs, tools=[price]) as agent:
        assert agent.run("go", additional_args={"n": 4}) == ["wasi", 12]


def test_the_model_sees_what_was_printed_and_the_traceback():
    agent = agent_for("print('be' + 'fore'); price('gin')", "final_answer(1)", tools=[price])
    assert agent.run("go") == 1
    assert all(part in agent.model.text for part in ("before", "Traceback", "KeyError: 'gin'"))


def test_a_final_answer_ends_the_step_even_inside_a_try():
    agent = agent_for("try:\n    final_answer('first')\nexcept Exception:\n    pass\nx = 1")
    assert agent.run("go") == "first"
    agent.model.programs.append("final_answer('x' in globals())")
    assert agent.run("again", reset=False) is False


def test_an_exit_is_no_final_answer_and_a_limit_is_rolled_back():
    programs = "x = 1; exit()", "x = 2\nwhile True: pass", "final_answer(x)"
    agent = agent_for(*programs, executor=Executor(fuel=50_000_000))
    assert agent.run("go") == 1
    assert "exited with 0" in agent.model.text and "rolled back" in agent.model.text


def test_a_session_that_has_ended_is_replaced_and_the_model_is_told(tmp_path):
    (tmp_path / "p.toml").write_text("version = 1\n[sessions]\nidle = '1s'\n")
    programs = "final_answer(1)", "price('tea')", "final_answer(price('tea'))"
    agent = agent_for(*programs, executor=Executor(tmp_path / "p.toml"), tools=[price])
    agent.run("go")
    time.sleep(1.5)
    assert agent.run("again", reset=False) == 3
    assert "The earlier session had ended" in agent.model.text


def test_a_figure_reaches_the_model_and_a_damaged_one_does_not():
    executor = Executor()
    damaged = "open('bad.png', 'wb').write(open('figure.png', 'rb').read()[:45])"
    programs = DRAW, damaged, "final_answer(0)"
    agent = agent_for(*programs, executor=executor, step_callbacks=[executor.show_figures])
    agent.run("go")
    assert [it["image"].size for it in agent.model.parts if it["type"] == "image"] == [(3, 2)]


def test_the_next_agent_of_an_executor_has_nothing_of_the_last():
    executor = Executor()
    with agent_for("final_answer(secret)", executor=executor) as agent:
        assert agent.run("go", additional_args={"secret": "ours"}) == "ours"
    assert agent_for("final_answer('secret' in dir())", executor=executor).run("go") is False
