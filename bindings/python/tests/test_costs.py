"""What one caller makes the host hold has a bound, and is given back."""

import asyncio
import contextvars
import threading

import pytest
from children import passes, python

import wardian

MIB = 1 << 20


def sandbox_with(tmp_path, settings, **options):
    (tmp_path / "policy.toml").write_text(f"version = 1\n{settings}")
    return wardian.Sandbox(tmp_path / "policy.toml", **options)


def test_first_calls_at_once_share_one_copy_of_the_snapshot():
    passes("""
        sandbox, ready = wardian.Sandbox(), threading.Barrier(32)

        def first_call():
            session = sandbox.session()
            ready.wait()
            session.run("1")

        callers = [threading.Thread(target=first_call) for _ in range(32)]
        peak()
        before = peak()
        for caller in callers: caller.start()
        for caller in callers: caller.join()
        assert (grown := peak() - before) < 200, grown
        """)


def test_memory_that_the_guest_has_freed_leaves_the_budget_and_saves():
    sandbox = wardian.Sandbox()
    sessions = [sandbox.session() for _ in range(8)]
    for session in sessions:
        assert session.eval("import os; n = len(os.urandom(1 << 20) * 200); n") == 200 * MIB
    assert len(sessions[0].save()) < len(sandbox.session().save()) + MIB // 2
    assert sessions[0].eval("bytes(200 << 20).count(0)") == 200 * MIB


def test_memory_that_is_freed_in_a_later_call_leaves_too(tmp_path):
    sandbox = sandbox_with(tmp_path, "sessions.memory = '150MiB'")
    first, second = sandbox.session(), sandbox.session()
    first.eval("kept = [1]; held = b'x' * (100 << 20); later = [2] * 999")
    assert second.run("held = b'x' * (100 << 20)").status == "out_of_memory"
    first.eval("del held")
    assert second.run("held = b'x' * (100 << 20)").ok
    assert first.eval("kept, sum(later)") == ([1], 1998)


def test_the_longest_idle_conversation_gives_way_and_is_told(tmp_path):
    dispatcher = wardian.Dispatcher(sandbox_with(tmp_path, "sessions.max = 3"))
    for name in "abcad":
        assert python(dispatcher, name, f"x = {name!r}")["status"] == "ok"
    assert python(dispatcher, "a", "x")["result"] == "a"
    answer = python(dispatcher, "b", "x")
    assert answer["new_session"] and "variables and files are gone" in answer["warnings"][0]


def test_with_a_state_folder_it_loses_nothing(tmp_path):
    sandbox = sandbox_with(tmp_path, "sessions.max = 3", state=tmp_path / "state")
    dispatcher = wardian.Dispatcher(sandbox)
    for number in range(10):
        python(dispatcher, str(number), f"x = {number}")
    assert [python(dispatcher, str(n), "x")["result"] for n in range(10)] == list(range(10))


def test_a_caller_with_many_conversations_ends_its_own(tmp_path):
    dispatcher = wardian.Dispatcher(sandbox_with(tmp_path, "sessions.max = 8"))
    python(dispatcher, "s", "x = 1", caller="modest")
    for number in range(50):
        assert python(dispatcher, str(number), "1", caller="greedy")["status"] == "ok"
    assert python(dispatcher, "s", "x", caller="modest")["result"] == 1


def test_ten_thousand_conversations_need_few_descriptors():
    passes("""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        dispatcher = wardian.Dispatcher(wardian.Sandbox())
        for name in map(str, range(10_000)):
            python(dispatcher, name, f"open('note', 'w').write({name!r})")
            assert python(dispatcher, name, "open('note').read()")["result"] == name
        assert len(os.listdir("/proc/self/fd")) < 32
        """)


def test_calls_that_wait_for_one_session_hold_up_no_other():
    async def main():
        let_go = asyncio.Event()
        sandbox = wardian.Sandbox(functions={"wait": let_go.wait}, timeout=60)
        busy, other = sandbox.session(), sandbox.session()
        queued = asyncio.gather(*(busy.eval_async("wait()") for _ in range(100)))
        await asyncio.sleep(0)
        assert await asyncio.wait_for(other.eval_async("6 * 7"), 30) == 42
        let_go.set()
        assert await queued == [True] * 100

    asyncio.run(main())


@pytest.mark.parametrize(
    "how", ["sandbox.eval_async(code)", "asyncio.to_thread(sandbox.eval, code)"]
)
def test_an_async_function_holds_no_thread(how):
    passes(f"""
        from concurrent.futures import Future, ThreadPoolExecutor
        RUNS, arrived, everyone = 9, [], Future()
        everyone.set_running_or_notify_cancel()

        async def meet():
            arrived.append(own := object())
            if len(arrived) == 64 * RUNS and arrived[-1] is own:
                everyone.set_result(threads())
            return await asyncio.wrap_future(everyone)

        async def main():
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(RUNS))
            return await asyncio.gather(*({how} for _ in range(RUNS)))

        sandbox = wardian.Sandbox(functions={{"meet": wardian.Function(meet, awaitable=True)}})
        code = "import asyncio; max(await asyncio.gather(*(meet() for _ in range(64))))"
        assert max(counts := asyncio.run(main())) < 100 + os.cpu_count(), counts
        """)


def test_a_sink_and_a_listener_have_the_context_of_an_async_caller():
    user, seen = contextvars.ContextVar("user"), []
    sandbox = wardian.Sandbox(audit=lambda record: seen.append(user.get()))

    async def main():
        user.set("me")
        await sandbox.run_async("print(1)", on_output=lambda *_: seen.append(user.get()))

    asyncio.run(main())
    assert set(seen) == {"me"} and len(seen) >= 2


def test_a_call_that_is_left_at_the_exit_is_stopped_and_recorded(tmp_path):
    passes(f"""
        sandbox = wardian.Sandbox(audit={str(tmp_path / "log")!r}, timeout=100)
        loop = asyncio.new_event_loop()
        left = loop.create_task(sandbox.run_async("import time; time.sleep(99)"))
        loop.run_until_complete(asyncio.sleep(0.1))
        """)
    assert '"cancelled"' in (tmp_path / "log").read_text()


def test_forks_that_run_at_once_leave_the_process_mappings(tmp_path):
    policy = tmp_path / "policy.toml"
    policy.write_text("version = 1\nlimits.memory = '1200MiB'\nsessions.memory = '4GiB'")
    passes(f"""
        from concurrent.futures import ThreadPoolExecutor
        counts = []

        def count():
            time.sleep(1)
            with open("/proc/self/maps", "rb") as maps:
                counts.append(maps.read().count(b"\\n"))

        sandbox = wardian.Sandbox({str(policy)!r}, functions={{"count": count}}, timeout=300)
        session = sandbox.session()
        session.eval("import array; held = array.array('B', b'x') * (1 << 30)")
        shared = session.fork()
        # Every other mebibyte of memory changes, so no two neighbours are mapped as one.
        session.eval("first = -held.buffer_info()[0] % 2**20")
        session.eval("other = array.array('B', b'y') * 2**20")
        session.eval("for at in range(first, 2**30 - 2**20, 2**21): held[at : at + 2**20] = other")
        forks = [session.fork() for _ in range(64)]
        with ThreadPoolExecutor(64) as pool:
            code = "count(); held[first] + held[first - 1]"
            results = pool.map(lambda fork: fork.eval(code), forks)
            assert list(results) == [ord("y") + ord("x")] * 64
        assert max(counts) < 48_000, max(counts)
        """)


def test_replays_are_bounded_and_recorded():
    records = []
    ask = wardian.Function(external=True)
    sandbox = wardian.Sandbox(functions={"ask": ask}, fuel=10**9, audit=records.append)
    with sandbox.session() as session:
        # Below a function in C, a call can only be replayed.
        outcome = session.run("for _ in range(400_000): pass\n[*map(ask, range(200))]")
        resumes = 0
        while outcome.pending:
            outcome, resumes = session.resume({outcome.pending[0].id: 1}), resumes + 1
    assert outcome.error.type == "HostError" and 2 < resumes < 100, resumes
    assert records[-1]["part"]["replays_us"] > 0


@pytest.mark.parametrize(
    "greed",
    [
        "with suppress(wardian.ConfigError): formulas.compile('[set()] * 100').map([{}] * 30_000)",
        "sandbox.run('[set()] * 1_900_000')",
    ],
)
def test_bounds_count_what_values_take_as_objects(greed):
    passes(f"""
        from contextlib import suppress
        sandbox, formulas = wardian.Sandbox(), wardian.Sandbox("formula")
        peak()
        before = peak()
        {greed}
        assert (grown := peak() - before) < 300, grown
        """)


def test_the_list_of_files_is_bounded_in_bytes():
    outcome = wardian.Sandbox("coding", timeout=300).run("""
import os
folder = "/".join(["d" * 60] * 60)
os.makedirs(folder)
os.chdir(folder)
for number in range(25_000):
    open(f"{number:0200}", "w").close()
""")
    assert outcome.ok, outcome.error
    assert outcome.truncated and outcome.warnings
    assert 0 < sum(len(file.path) for file in outcome.files) < 32 * MIB


def test_memory_is_freed_where_holes_cannot_be_punched():
    passes("""
        filter_system_call("fallocate", "refuse")
        sandbox = wardian.Sandbox()
        sandbox.session().run("1")
        before = held()
        for _ in range(3):
            with sandbox.session() as session:
                session.eval("data = b'x' * (100 << 20)")
                assert session.eval("data.count(b'x')") == 100 << 20
        assert (grown := held() - before) < 50, grown
        """)


def test_a_caller_with_many_runs_takes_turns_with_the_others():
    async def main():
        order, let_go = [], threading.Event()
        functions = {"note": order.append, "wait": let_go.wait}
        sandbox = wardian.Sandbox(functions=functions, concurrency=1, timeout=60)
        runs = [sandbox.run_async("wait(); note(0)", caller="greedy") for _ in range(50)]
        everyone = asyncio.gather(*runs, sandbox.run_async("note(1)", caller="modest"))
        await asyncio.sleep(0.5)
        let_go.set()
        await everyone
        return order.index(1)

    assert asyncio.run(main()) <= 2
