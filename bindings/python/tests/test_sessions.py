import asyncio
import pickle

import pytest

import wardian

LOOK = "next(numbers), open('notes').read()"


def test_each_branch_sees_exactly_its_own_state(sandbox):
    with sandbox.session() as session:
        session.run("numbers = (n for n in range(9)); next(numbers); log = open('notes', 'ab', 0)")
        mark, twin = session.checkpoint(), session.fork()
        session.run("next(numbers); log.write(b'mine')")
        stopped = twin.run("next(numbers); log.write(b'lost')\nwhile True: pass", timeout=0.1)
        assert (stopped.status, stopped.rolled_back) == ("timeout", True)
        twin.run("log.write(b'twin')")

        assert (session.eval(LOOK), twin.eval(LOOK)) == ((2, "mine"), (1, "twin"))
        session.restore(mark)
        assert (session.eval(LOOK), twin.eval(LOOK)) == ((1, ""), (2, "twin"))
    assert (session.closed, twin.closed) == (True, False)
    assert session.run("1").error.type == "SessionClosed"
    with pytest.raises(wardian.SessionError):
        session.fork()


def test_async_calls_keep_their_order(sandbox):
    async def main():
        async with sandbox.session() as session:
            await session.run_async("seen = []")
            await asyncio.gather(*(session.eval_async("seen.append(n)", n=n) for n in range(40)))
            return await session.eval_async("seen")

    assert asyncio.run(main()) == list(range(40))


def test_async_calls_keep_their_order_when_one_is_cancelled_and_threads_are_few():
    async def main():
        async with wardian.Sandbox(concurrency=2).session() as session:
            first = session.eval_async("seen = []; import time; time.sleep(0.5)")
            calls = [first, *(session.eval_async("seen.append(n)", n=n) for n in range(20))]
            tasks = list(map(asyncio.ensure_future, calls))
            await asyncio.sleep(0)
            tasks.pop(4).cancel()
            await asyncio.gather(*tasks)
            return await session.eval_async("seen")

    assert asyncio.run(main()) == [n for n in range(20) if n != 3]


def test_errors_have_kinds(tmp_path):
    def kind(act):
        with pytest.raises(wardian.Error) as raised:
            act()
        return type(raised.value).__name__, pickle.loads(pickle.dumps(raised.value)).kind

    (tmp_path / "policy").write_text("version = 1\nsessions.max = 1")
    session = wardian.Sandbox(tmp_path / "policy").session()
    assert kind(session.fork) == ("SessionError", "session_limit")
    assert kind(lambda: session.eval("1 / 0")) == ("SandboxError", "no_value")
    session.close()
    assert kind(session.fork) == ("SessionError", "session_closed")
    assert kind(lambda: wardian.Sandbox(fuel=0)) == ("ConfigError", "config")
    unrecorded = wardian.Sandbox(audit=lambda _: 1 / 0)
    assert kind(lambda: unrecorded.run("1")) == ("Error", "audit")
    call = {"name": "run_python", "arguments": {"code": "1"}}
    assert kind(lambda: wardian.Dispatcher(unrecorded).dispatch(call)) == ("Error", "audit")
