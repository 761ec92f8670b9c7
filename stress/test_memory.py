"""Four times a hostile load takes less than twice the server's memory. `-s` prints the figures."""

import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import product
import pytest

MIB = 1 << 20
MCP = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
ASLEEP = {"code": "import time; time.sleep(3000)"}


class Clients(ExitStack):
    """Their connections stay open until the server has been measured."""

    def __init__(self, server, port):
        super().__init__()
        self.pid, self.port = server.pid, port

    def connect(self):
        return HTTPConnection("127.0.0.1", self.port, timeout=600)

    def ask(self, route, body=None, headers=MCP):
        with closing(self.connect()) as connection:
            text = body if isinstance(body, str) else json.dumps(body)
            connection.request("POST", route, text, headers)
            response = connection.getresponse()
            return response, response.read()

    def send(self, route, body, headers=MCP, withheld=0):
        """Reads no answer."""
        data = json.dumps(body).encode() if not isinstance(body, bytes) else body
        fields = {"Host": "localhost", "Content-Length": len(data), **headers}
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        client = self.enter_context(socket.socket())
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.settimeout(600)
        client.connect(("127.0.0.1", self.port))
        # The server may refuse, and close, before it has all of it.
        with suppress(ConnectionError):
            client.sendall(f"POST {route} HTTP/1.1\r\n{head}\r\n".encode())
            client.sendall(data[: len(data) - withheld])
        return client

    def session(self):
        return "/v1/sessions/" + json.loads(self.ask("/v1/sessions")[1])["id"]

    def mcp_connection(self):
        client = {"name": "test", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
        response, _ = self.ask("/mcp", message(0, "initialize", hello))
        headers = {**MCP, "Mcp-Session-Id": response.getheader("Mcp-Session-Id")}
        self.ask("/mcp", {"jsonrpc": "2.0", "method": "notifications/initialized"}, headers)
        return headers

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def wait_until_idle(self):
        before = None
        while before != (before := self.cpu_seconds()):
            time.sleep(0.3)


@contextmanager
def serving(*flags, **options):
    with product.serving(*flags, **options) as (server, port), Clients(server, port) as clients:
        yield clients


def message(id, method, params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def tool_call(id, code, **arguments):
    return message(
        id, "tools/call", {"name": "run_python", "arguments": {"code": code, **arguments}}
    )


def at_once(count, act):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(act, range(count)))


def nested(depth):
    items = "[" * depth + ",".join("0" * 1_000_000) + "]" * depth
    return f'{{"code": "len(x)", "inputs": {{"x": {items}}}}}'


def deep_bodies(clients, count):
    body = nested(120)
    assert 200 in at_once(count, lambda _: clients.ask("/v1/run", body)[0].status)


def calls_on_a_large_session(clients, count):
    run = clients.session() + "/run"
    clients.ask(run, {"code": "held = b'a' * (200 << 20)"})
    answers = at_once(count, lambda _: clients.ask(run, {"code": "len(held)"})[1])
    assert {json.loads(answer)["result"] for answer in answers} == {200 * MIB}


def unfinished_bodies(clients, count):
    body = b" " * (12 * MIB)
    at_once(count, lambda _: clients.send("/v1/run", body, withheld=1))


def unread_answers(clients, count):
    for _ in range(count):
        assert clients.send("/v1/run", {"code": "'a' * (4 << 20)"}).recv(12).endswith(b"200")


def requests_that_wait(clients, count):
    for _ in range(32):
        clients.send("/v1/run", ASLEEP)
    clients.wait_until_idle()
    body = nested(1).encode()
    for _ in range(count):
        clients.send("/v1/run", body)


def mcp_images(clients, count):
    headers = clients.mcp_connection()
    # Only an image that decodes is sent, and a GIF may have anything after its end.
    pixel = b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"
    code = f"import os; open('plot.gif', 'wb').write({pixel} + os.urandom(1 << 20))"
    for id in range(count):
        assert len(clients.ask("/mcp", tool_call(id, code), headers)[1]) > MIB


def large_sessions(clients, count):
    for _ in range(count):
        response, body = clients.ask("/v1/sessions")
        if response.status == 201:
            run = f"/v1/sessions/{json.loads(body)['id']}/run"
            outcome = json.loads(clients.ask(run, {"code": "held = b'a' * (64 << 20)"})[1])
            assert outcome["ok"] or "sessions.memory" in outcome["error"]["message"]


def connections_without_a_token(clients, count):
    for _ in range(count):
        clients.send("/health", b"")


def forks_of_a_session(clients, count):
    session = clients.session()
    clients.ask(f"{session}/run", {"code": "for n in range(999): open(str(n), 'w').close()"})
    assert {clients.ask(f"{session}/fork")[0].status for _ in range(count)} <= {201, 429}


def mcp_calls_on_one_session(clients, count):
    headers = clients.mcp_connection()
    for id in range(count):
        clients.send("/mcp", tool_call(id, ASLEEP["code"], session="s"), headers)


def dropped_mcp_connections(clients, count):
    headers = clients.mcp_connection()
    for id in range(count):
        call = tool_call(id, f"held = b'a' * (32 << 20); {ASLEEP['code']}")
        with clients.send("/mcp", call, headers):
            clients.wait_until_idle()


# The smaller load of each is about what fills the default settings.
LOADS = {
    deep_bodies: 16,
    calls_on_a_large_session: 2,
    unfinished_bodies: 20,
    unread_answers: 40,
    requests_that_wait: 25,
    mcp_images: 50,
    large_sessions: 16,
    connections_without_a_token: 200,
    forks_of_a_session: 1000,
    mcp_calls_on_one_session: 100,
    dropped_mcp_connections: 4,
}


def peak_memory(load, count):
    with serving("--timeout", "1h", "--client-timeout", "1h") as clients:
        load(clients, count)
        clients.wait_until_idle()
        assert clients.ask("/health")[0].status == 405, "it still answers"
        return product.peak_memory(clients.pid)


@pytest.mark.parametrize("load", LOADS, ids=lambda load: load.__name__)
def test_four_times_the_load_takes_less_than_twice_the_memory(load):
    count = LOADS[load]
    once, fourfold = peak_memory(load, count), peak_memory(load, 4 * count)
    print(f"\n{load.__name__}: {once:.0f} MiB for {count}, {fourfold:.0f} MiB for {4 * count}")
    assert fourfold < 2 * once


def test_nesting_does_not_multiply_the_work_of_parsing():
    with serving() as clients:

        def cost(depth):
            before = clients.cpu_seconds()
            assert {clients.ask("/v1/run", nested(depth))[0].status for _ in range(3)} == {200}
            return clients.cpu_seconds() - before

        assert cost(120) < 4 * cost(1)


@pytest.mark.parametrize("step", ["parsing", "session"])
def test_a_long_step_leaves_the_servers_one_thread_to_others(step):
    environment = {**os.environ, "TOKIO_WORKER_THREADS": "1"}
    with serving("--policy", "data", env=environment) as clients, ThreadPoolExecutor(1) as pool:
        route, body = "/v1/run", '{"inputs": 0, "id": [' + "[0]," * 4_000_000 + "0]}"
        if step == "session":
            route, body = clients.session() + "/run", {"code": "held[::4096] = b'b' * (100 << 10)"}
            clients.ask(route, {"code": "held = bytearray(b'a') * (400 << 20)"})
        long, others, waits = pool.submit(clients.ask, route, body), clients.connect(), []
        while not long.done():
            started = time.monotonic()
            others.request("GET", "/health")
            others.getresponse().read()
            waits.append(time.monotonic() - started)
        print(f"\n{step}: the longest wait was {max(waits):.3f} s of {sum(waits):.3f} s")
        assert max(waits) < sum(waits) / 3
