"""Functions that are awaited, calls that are suspended, and sessions that are saved."""

import asyncio
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import wardian
from wardian import Function

EXAMPLES = Path(__file__).parent.parent / "examples"


def run_either_way(box, code, on_a_loop):
    return asyncio.run(box.run_async(code)) if on_a_loop else box.run(code)


@pytest.mark.parametrize("on_a_loop", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
def test_gathered_calls_run_at_once(on_a_loop, is_async):
    arrived, all_ten = [], threading.Barrier(10, timeout=8)

    async def meet(n):
        arrived.append(n)
        while len(arrived) < 10:
            await asyncio.sleep(0.001)
        return n

    body = meet if is_async else lambda n: (all_ten.wait(), n)[1]
    box = wardian.Sandbox(functions={"meet": Function(body, awaitable=True)})
    code = "import asyncio; await asyncio.gather(*map(meet, range(10)))"
    assert run_either_way(box, code, on_a_loop).result == list(range(10))


@pytest.mark.parametrize("on_a_loop", [False, True])
def test_a_guests_timeout_cancels_the_hosts_coroutine(on_a_loop):
    started, cancelled = threading.Event(), threading.Event()

    async def never():
        try:
            started.set()
            await asyncio.sleep(60)
        finally:
            cancelled.set()

    def wait(name):
        return {"started": started, "cancelled": cancelled}[name].wait(4)

    box = wardian.Sandbox(functions={"never": Function(never, awaitable=True), "wait": wait})
    code = """
import asyncio
task = asyncio.create_task(never()); await asyncio.sleep(0); wait('started')
try: await asyncio.wait_for(task, 0.01)
except TimeoutError: result = wait('cancelled')"""
    assert run_either_way(box, code, on_a_loop).result is True


@pytest.fixture
def box():
    functions = {"pay": Function(external=True), "send": Function(abs, changes_state=True)}
    return wardian.Sandbox(functions=functions, approve=lambda call: wardian.DEFER)


def test_an_answer_is_a_value_an_exception_or_a_decision(box):
    session = box.session()
    with pytest.raises(wardian.SandboxError, match="suspended") as raised:
        session.eval("try: pay(1)\nexcept KeyError as e: result = e.args, pay(5, to='x'), send(-2)")
    [call] = raised.value.outcome.pending
    [call] = session.resume({call.id: KeyError("no")}).pending
    assert (call.kind, call.name, call.args, call.kwargs) == ("call", "pay", (5,), {"to": "x"})
    [call] = asyncio.run(session.resume_async({call.id: True})).pending
    for answers in [{call.id: 1}, {"other": True}]:
        with pytest.raises(wardian.SessionError) as refused:
            session.resume(answers)
        assert (refused.value.kind, session.pending) == ("resume", [call])
    twin = session.fork()
    assert session.resume({call.id: True}).result == (("no",), True, 2)
    assert twin.run("1").status == "rejected"
    assert (twin.cancel(), twin.pending, twin.eval("'result' in dir()")) == (True, [], False)


def test_a_tool_call_that_waits_is_resumed_by_the_application(box):
    dispatcher, given = wardian.Dispatcher(box), {"code": "send(-3)", "session": "s"}
    call = {"type": "tool_use", "id": "t", "name": "run_python", "input": given}
    assert "suspended" in str(dispatcher.dispatch(call))
    session = dispatcher.session("s")
    assert session.resume({session.pending[0].id: True}).result == 3


def test_an_external_function_has_no_body_and_others_have_one():
    for function in [Function(abs, external=True), Function()]:
        with pytest.raises(TypeError, match="'f'"):
            wardian.Sandbox(functions={"f": function})


def test_a_blob_opens_in_a_sandbox_that_was_pickled_and_a_damaged_one_does_not(tmp_path):
    box = wardian.Sandbox(state=tmp_path)
    session = box.session()
    session.run("n = 41")
    blob = session.save(include_guest=False)
    copy = pickle.loads(pickle.dumps(box))
    assert copy.load(bytearray(blob)).eval("n + 1") == 42
    with pytest.raises(wardian.SessionError, match="cut short"):
        copy.load(blob[:-1])


@pytest.mark.parametrize(("answer", "said"), [("yes", "refunded 900"), ("no", "skipped A-2")])
def test_the_example_exits_and_goes_on_in_a_new_process(tmp_path, answer, said):
    command = [sys.executable, EXAMPLES / "wait_for_approval.py", tmp_path]
    first, second = (
        subprocess.check_output([*command, *more], text=True) for more in ([], [answer])
    )
    assert first.startswith("refunded 40 for A-1\nwaiting")
    assert second.startswith(said) and "A-1" not in second


def test_a_forked_child_and_its_parent_each_keep_their_own_large_session(sandbox):
    session = sandbox.session()
    session.run("data = bytearray(b'a') * (20 << 20)")
    change, look = "data[::16384] = byte * 1280", "set(data[::16384]), data.count(b'a')"
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.read(reading, 1)
            seen = session.eval(look)
            session.eval(change, byte=b"c")
            os._exit([seen, session.eval(look)[0]] != [({97}, 20 << 20), {99}])
        finally:
            os._exit(2)
    twin = session.fork()
    for _ in range(3):
        session.eval(change, byte=b"p")
    session.close()
    os.write(writing, b"x")
    assert os.waitpid(child, 0)[1] == 0
    assert twin.eval(look) == ({97}, 20 << 20)
