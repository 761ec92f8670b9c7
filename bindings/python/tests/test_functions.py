import asyncio
import contextvars
import threading

import pytest

import wardian

CATCH = "try:\n    {}\nexcept Exception as error:\n    result = repr(error)"
user = contextvars.ContextVar("user")


async def double(n):
    await asyncio.sleep(0)
    return n * 2, user.get()


def test_sync_and_async_functions_run_in_the_callers_context():
    sandbox = wardian.Sandbox(functions={"double": double, "add": lambda a, b=0: a + b})
    user.set("me")
    code = "double(add(1, b=2**70))"
    assert sandbox.eval(code) == asyncio.run(sandbox.eval_async(code)) == (2**71 + 2, "me")


class Refused(Exception):
    pass


@pytest.mark.parametrize(
    ("error", "seen"),
    [
        (KeyError("k"), "KeyError('k')"),
        (type("Narrow", (ValueError,), {})("bad"), "ValueError('bad')"),
        (Refused("no"), "HostError('Refused: no')"),
    ],
)
def test_an_error_is_catchable_and_has_no_host_traceback(error, seen):
    def fail():
        raise error

    sandbox = wardian.Sandbox(functions={"fail": fail})
    assert sandbox.eval(CATCH.format("fail()")) == seen
    assert sandbox.run("fail()").error.traceback.count("File") == 1


def test_a_function_that_exits_or_returns_nonsense_fails_that_run_alone():
    sandbox = wardian.Sandbox(functions={"leave": exit, "thing": object})
    assert sandbox.run(CATCH.format("leave()")).status == "crashed"
    assert "cannot enter the sandbox" in sandbox.eval(CATCH.format("thing()"))


def test_the_deadline_abandons_a_sync_function_and_cancels_an_async_one():
    release, cancelled = threading.Event(), threading.Event()

    async def forever():
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    sandbox = wardian.Sandbox(timeout=0.3, functions={"block": release.wait, "forever": forever})
    assert [sandbox.run(code).status for code in ("block()", "forever()")] == ["timeout"] * 2
    release.set()
    assert cancelled.wait(30)


def test_only_true_approves():
    paid, asked = [], []

    async def approve(call):
        asked.append(call)
        return [True, "yes", False][call.args[0]]

    pay = wardian.Function(lambda n, **_: paid.append(n), changes_state=True)
    sandbox = wardian.Sandbox(functions={"pay": pay}, approve=approve)
    outcomes = [sandbox.run(f"pay({n}, to='x')", caller="me") for n in range(4)]
    assert [outcome.error and outcome.error.type for outcome in outcomes] == [None] + [
        "PermissionError"
    ] * 3
    assert (paid, asked[0]) == ([0], wardian.Call("pay", (0,), {"to": "x"}, "me"))


def test_a_function_may_call_the_same_sandbox():
    def factorial(n):
        return sandbox.eval("n * factorial(n - 1) if n else 1", n=n)

    sandbox = wardian.Sandbox(functions={"factorial": factorial}, concurrency=1)
    assert factorial(5) == 120


def test_async_functions_may_use_a_sandbox_that_their_runs_fill():
    async def main():
        inside, everyone = [], asyncio.Event()

        async def square(n):
            inside.append(n)
            if len(inside) == 2:
                everyone.set()
            await everyone.wait()
            return await sandbox.eval_async("n * n", n=n)

        sandbox = wardian.Sandbox(functions={"square": square}, concurrency=2, timeout=60)
        return await asyncio.gather(*(sandbox.eval_async("square(n)", n=n) for n in range(6)))

    assert asyncio.run(main()) == [0, 1, 4, 9, 16, 25]


def test_a_thread_keeps_its_python_state_from_one_call_to_the_next():
    local, calls = threading.local(), {}

    def count():
        local.count = getattr(local, "count", 0) + 1
        calls.setdefault(threading.get_native_id(), []).append(local.count)

    wardian.Sandbox(functions={"count": count}).eval("for _ in range(999): count()")
    assert all(counts == list(range(1, len(counts) + 1)) for counts in calls.values())
    assert len(calls) < 999


def test_an_audit_sink_that_uses_its_own_sandbox_is_refused():
    sandbox = wardian.Sandbox(audit=lambda _: sandbox.eval("1"))
    with pytest.raises(wardian.Error, match="a sink cannot use the sandbox"):
        sandbox.eval("1")
