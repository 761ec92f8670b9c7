"""A server with --state is killed while it is busy, again and again."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import product

KILLS = 50
START = "n, big, log = 0, bytearray(3 << 20), open('log', 'ab', 0)"
STEP = "n += {}; big[::{}] = bytes([n % 256]) * len(big[::{}]); log.write(b'x'); n"
# Each part of the state agrees with the count.
LOOK = "assert (big[0], len(open('log').read()), log.tell()) == (n % 256, n, n); n"


class Client:
    def __init__(self, port, number):
        self.port, self.answered = port, 0
        self.step = STEP.format("one()" if number % 2 else 1, *[4096 << 3 * number] * 2)
        self.route = ""
        self.route = "/" + self.post("", {"functions": [{"name": "one"}]})["id"]
        self.post("/run", {"code": START})

    def post(self, action, body):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        response, answer = product.post(connection, f"/v1/sessions{self.route}{action}", body)
        assert response.status < 300, answer
        return answer

    def finish(self, outcome):
        if calls := outcome.get("pending"):
            self.waits_for = calls[0]["id"]
            outcome = self.post("/resume", {"results": {self.waits_for: {"value": 1}}})
        assert outcome["result"] == self.answered + 1, outcome
        self.answered += 1

    def work(self):
        try:
            while True:
                self.waits_for = None
                self.finish(self.post("/run", {"code": self.step}))
        except (OSError, HTTPException, json.JSONDecodeError):
            pass

    def check(self, port):
        self.port = port
        connection = HTTPConnection("127.0.0.1", port, timeout=120)
        connection.request("GET", f"/v1/sessions{self.route}")
        # A suspension that was answered must still be there, or have been resumed.
        least = self.answered + bool(self.waits_for)
        if (session := json.load(connection.getresponse()))["pending"]:
            assert self.waits_for in (None, session["pending"][0]["id"])
            self.finish(session)
        outcome = self.post("/run", {"code": LOOK})
        assert least <= outcome["result"] <= self.answered + 1, outcome
        self.answered = outcome["result"]


def test_no_answered_call_is_lost():
    chance, clients = random.Random(0), []
    for _ in range(KILLS + 1):
        with product.serving("--state", "state") as (server, port), ThreadPoolExecutor(4) as pool:
            assert not list(Path("state/sessions").glob("*/unfinished-*"))
            for client in clients:
                client.check(port)
            clients = clients or [Client(port, number) for number in range(4)]
            working = [pool.submit(client.work) for client in clients]
            time.sleep(chance.uniform(0.05, 0.4))
            server.kill()
            for one in working:
                one.result()
    print(f"{KILLS} kills; the sessions had {[client.answered for client in clients]} calls")
    assert all(client.answered > KILLS for client in clients)
    assert max(file.stat().st_size for file in Path("state/sessions").glob("*/*")) < 32 << 20


def test_a_call_that_cannot_be_written_is_an_error_and_is_undone():
    def call(code):
        arguments = {"session": "s", "code": code}
        return json.dumps({"type": "tool_use", "id": "t", "name": "run_python", "input": arguments})

    Path("disk").mkdir()
    for name, code in [("a", "n = 1"), ("b", "n = 2; import os; noise = os.urandom(60 << 20)")]:
        Path(name).write_text(call(code))
    calls = f"{product.WARDIAN} call --state disk"
    before = f"mount -t tmpfs -o size=80m none disk; {calls} a >/dev/null; {calls} b && exit 9"
    finished = product.run("call", "--state", "disk", before=before, input=call("[n]"))
    assert "No space left" in finished.stderr
    assert "[1]" in finished.stdout
