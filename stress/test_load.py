"""Many runs, and too many at once. With `-s`, these print their figures."""

import json
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import product

POLICY = """version = 1
limits = { memory = "32MiB", output = "4KiB", value = "64KiB" }
workspace = { size = "256KiB", entries = 16, open_files = 16 }
"""
# Each gives n + 1, unless an earlier run has left something behind.
ORDINARY = [
    "n + 1",
    "n + len('x')",
    "print(n); result = n + 1",
    "import json; json.loads(json.dumps([n]))[0] + 1",
    "import os, sys; n + 1 + len(os.listdir()) + hasattr(sys, 'marked')",
    "with open('f', 'a') as f: f.write(str(n))\nint(open('f').read()) + 1",
    "try: {}[n]\nexcept KeyError as error: result = error.args[0] + 1",
]
HOSTILE = [
    ("while True: pass", {"fuel": 3_000_000}, "out_of_fuel"),
    ("while True: print('x' * 9999)", {"fuel": 3_000_000}, "out_of_fuel"),
    ("import time; open('f', 'w').write('x'); time.sleep(99)", {"timeout": "2ms"}, "timeout"),
    ("bytearray(1 << 30)", {}, "out_of_memory"),
    ("import os; open('f', 'wb', 0).write(b'x'); os.abort()", {}, "crashed"),
    ("f = open('f', 'wb', 0)\nwhile True: f.write(bytes(99999))", {}, "exception"),
    ("[open(str(i), 'w') for i in range(99)]", {}, "exception"),
    ("open('/work/../etc/passwd')", {}, "exception"),
    ("import builtins, sys; builtins.len = sys.marked = id; sys.exit(3)", {}, "exited"),
    ("a = []; a.append(a); a", {}, "ok"),
    (None, {}, "rejected"),
]
ROUNDS = 20


def mixed(n):
    """A request, and the fields that its outcome must have."""
    if n % 10:
        code = ORDINARY[n * 7919 // 13 % len(ORDINARY)]
        stdout = f"{n}\n" if "print" in code else ""
        expected = {"id": n, "status": "ok", "result": n + 1, "stdout": stdout, "stderr": ""}
        return {"id": n, "code": code, "inputs": {"n": n}}, expected
    code, limits, status = HOSTILE[n // 10 % len(HOSTILE)]
    return {"id": n, "code": code, "limits": limits}, {"id": n, "status": status}


def test_mixed_runs_are_all_right_and_leave_nothing_behind(runs, temp):
    Path("load.toml").write_text(POLICY)
    samples, started = [], time.monotonic()
    with product.started("batch", "--policy", "load.toml", "--jobs", "4") as batch:

        def send(numbers):
            batch.stdin.writelines(json.dumps(mixed(n)[0]) + "\n" for n in numbers)
            batch.stdin.flush()

        for first in range(0, runs, runs // ROUNDS):
            numbers = range(first, first + runs // ROUNDS)
            threading.Thread(target=send, args=(numbers,), daemon=True).start()
            for n in numbers:
                outcome, expected = json.loads(batch.stdout.readline()), mixed(n)[1]
                assert {key: outcome[key] for key in expected} == expected, outcome
            assert os.listdir(temp) == []
            samples.append((product.private_memory(batch.pid), product.descriptors(batch.pid)))

    memory, descriptors = zip(*samples, strict=True)
    print(f"\n{runs} runs in {time.monotonic() - started:.0f} s; {descriptors[-1]} descriptors")
    print("MiB after each twentieth:", *(f"{mebibytes:.1f}" for mebibytes in memory))
    assert len(set(descriptors)) == 1, descriptors
    # Slots keep used pages and give them back now and then, so only the troughs show a leak.
    assert min(memory[-5:]) <= max(memory[1:6]) + 2, memory


def test_a_server_at_ten_times_its_capacity_answers_everyone_and_recovers(runs, temp):
    capacity, code = 16, "open('f', 'w').write('x'); sum(range(n))"
    with product.serving("--concurrency", "4", "--queue", "12") as (server, port):

        def client(count):
            statuses = Counter()
            with closing(HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
                for n in random.sample(range(50_000, 90_000), count):
                    request = {"code": code, "inputs": {"n": n}}
                    response, body = product.post(connection, "/v1/run", request)
                    if response.status == 200:
                        assert body["result"] == n * (n - 1) // 2
                    else:
                        assert (response.status, response.getheader("Retry-After")) == (429, "1")
                    statuses[response.status] += 1
            return statuses

        def crowd(clients, count):
            with ThreadPoolExecutor(clients) as pool:
                return sum(pool.map(client, [count] * clients), Counter())

        assert crowd(capacity, 2) == {200: 2 * capacity}
        idle = product.descriptors(server.pid)
        overloaded = crowd(10 * capacity, max(runs // 2000, 10))
        print(f"\nat ten times the capacity: {dict(overloaded)}")
        assert overloaded[200] and overloaded[429]
        assert crowd(capacity, 10) == {200: 10 * capacity}
        # Connections that have just ended may still be open.
        assert product.descriptors(server.pid) <= idle + capacity
        assert os.listdir(temp) == []
