import asyncio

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
