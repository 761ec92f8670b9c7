"""What the callers of `test_together.py` do. Each act checks its own answer."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

import pytest
from upstreams import scripted

import wardian

POLICY = """version = 1
limits = { timeout = "120s" }
workspace = { entries = 30_000, depth = 64 }
sessions = { max = 256, memory = "2GiB", disk = "64MiB", resident = "1s" }
"""
DEEP_FILES = """
import os
os.makedirs(folder := "/".join(["d" * 60] * 60))
os.chdir(folder)
for number in range(5000):
    open(f"{number:0200}", "w").close()
"""
SCATTER = "for at in range(0, len(held), 2 << 20): held[at : at + 2**19] = b'y' * 2**19"
GATHER = "import asyncio; sum(await asyncio.gather(*(nap() for _ in range(64))))"


async def nap():
    await asyncio.sleep(0.5)
    return 1


class Service:
    """One sandbox with every feature, as an application would hold it."""

    def __init__(self, folder):
        (folder / "policy.toml").write_text(POLICY)
        servers = {"mcpServers": {"calm": scripted(), "noisy": scripted("loose")}}
        self.sandbox = wardian.Sandbox(
            folder / "policy.toml",
            functions={
                "ask": wardian.Function(external=True),
                "nap": wardian.Function(nap, awaitable=True),
            },
            upstream=wardian.Upstream(servers, allow="*"),
            state=folder / "state",
        )
        self.dispatcher = wardian.Dispatcher(self.sandbox)
        self.formula = self.sandbox.compile("x * 2")
        self.heavy_formula = self.sandbox.compile("[set()] * 100")
        self.sandbox.eval("await calm.text(), await noisy.chart()")


class Caller:
    def __init__(self, service, name):
        self.service, self.sandbox, self.name = service, service.sandbox, name
        self.numbers, self.total = count(1), 0

    def run(self, runner, code, **options):
        outcome = runner.run(code, caller=self.name, **options)
        assert outcome.ok, (code, outcome.error)
        return outcome.result

    def tool(self, name, **arguments):
        call = {"name": name, "arguments": arguments}
        answer = self.service.dispatcher.dispatch(call, caller=self.name)
        assert not answer["isError"], answer
        return json.loads(answer["content"][0]["text"])

    def fresh_run(self):
        n = next(self.numbers)
        assert self.run(self.sandbox, "n + 1", inputs={"n": n}) == n + 1

    def conversation(self):
        self.total += 1
        code = "total = globals().get('total', 0) + 1; total"
        assert self.tool("run_python", session="own", code=code)["result"] == self.total

    def compute(self):
        assert self.run(self.sandbox, "sum(i for i in range(500_000))") == 124_999_750_000


class Ordinary(Caller):
    def session_and_fork(self):
        n = next(self.numbers)
        with self.sandbox.session() as session:
            self.run(session, "items = [n]", inputs={"n": n}, files={"f": str(n)})
            with session.fork() as fork:
                self.run(fork, "items.append(0); open('f', 'w').close()")
            assert self.run(session, "items, open('f').read()") == ([n], str(n))

    def rollback(self):
        with self.sandbox.session() as session:
            self.run(session, "x = 1")
            assert session.run("x = 2\nwhile True: pass", fuel=10**6, caller=self.name).rolled_back
            assert self.run(session, "x") == 1

    def suspension(self):
        n = next(self.numbers)
        with self.sandbox.session() as session:
            [call] = session.run("ask() + 1", caller=self.name).pending
            with self.sandbox.load(session.save(include_guest=False)) as loaded:
                assert loaded.resume({call.id: n}, caller=self.name).result == n + 1

    def map(self):
        rows = [{"x": x} for x in range(50)]
        assert self.service.formula.map(rows, caller=self.name) == list(range(0, 100, 2))

    def upstream_tool(self):
        n = next(self.numbers)
        assert self.run(self.sandbox, f"await calm.echo(count={n})") == {"count": n}

    def acts(self):
        rare = [self.session_and_fork, self.rollback, self.suspension, self.map]
        return [*rare, *[self.fresh_run, self.conversation, self.upstream_tool] * 2]


class Greedy(Caller):
    def at_once(self, sessions, code):
        with ExitStack() as stack, ThreadPoolExecutor(len(sessions)) as pool:
            entered = [stack.enter_context(session) for session in sessions]
            return list(pool.map(lambda session: self.run(session, code), entered))

    def first_calls(self):
        assert self.at_once([self.sandbox.session() for _ in range(32)], "1") == [1] * 32

    def passing_memory(self):
        with ExitStack() as stack:
            for _ in range(3):
                session = stack.enter_context(self.sandbox.session())
                assert self.run(session, "len(b'x' * (200 << 20))") == 200 << 20

    def abandoned_conversations(self):
        for _ in range(100):
            code = "import os; open('f', 'wb').write(os.urandom(1 << 18))"
            self.tool("run_python", session=str(next(self.numbers)), code=code)

    def queue_on_a_session(self):
        async def queue(session):
            code = "import time; time.sleep(0.005)"
            return await asyncio.gather(
                *(session.run_async(code, caller=self.name) for _ in range(100))
            )

        with self.sandbox.session() as session:
            assert all(outcome.ok for outcome in asyncio.run(queue(session)))

    def gathered_functions(self):
        async def gather():
            return await asyncio.gather(
                *(self.sandbox.run_async(GATHER, caller=self.name) for _ in range(9))
            )

        assert [outcome.result for outcome in asyncio.run(gather())] == [64] * 9

    def scattered_forks(self):
        with self.sandbox.session() as session:
            self.run(session, "held = bytearray(b'x') * (128 << 20)")
            with session.fork():
                self.run(session, SCATTER)
                assert self.at_once([session.fork() for _ in range(16)], "held[0]") == [121] * 16

    def replays(self):
        # Below a function in C, a call can only be replayed.
        code = "for _ in range(400_000): pass\n[*map(ask, range(200))]"
        with self.sandbox.session() as session:
            outcome = session.run(code, caller=self.name, fuel=10**9)
            while outcome.pending:
                outcome = session.resume({outcome.pending[0].id: 1}, caller=self.name)
        assert outcome.error.type == "HostError"

    def heavy_objects(self):
        with pytest.raises(wardian.ConfigError, match="use imap"):
            self.service.heavy_formula.map([{}] * 30_000, caller=self.name)
        assert self.sandbox.run("[set()] * 1_900_000", caller=self.name).truncated

    def deep_files(self):
        assert self.sandbox.run(DEEP_FILES, caller=self.name).truncated

    def chattering_server(self):
        assert self.run(self.sandbox, "await noisy.chatter(count=20_000)") == "chatter"

    def large_result(self):
        outcome = self.sandbox.run("await noisy.large(count=2_400_000)", caller=self.name)
        assert "functions.size" in outcome.error.message

    def closed_memory(self):
        with self.sandbox.session() as session:
            self.run(session, "held = b'x' * (100 << 20)")

    def acts(self):
        return [
            self.first_calls,
            self.passing_memory,
            self.abandoned_conversations,
            self.queue_on_a_session,
            self.gathered_functions,
            self.scattered_forks,
            self.replays,
            self.heavy_objects,
            self.deep_files,
            self.chattering_server,
            self.large_result,
            self.closed_memory,
        ]
