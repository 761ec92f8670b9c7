"""A session's files, from Python and through the command's front ends."""

import asyncio
import base64
import hashlib
import http.client
import json
import re
import subprocess
import sys
from pathlib import Path

import mcp
import pytest
from upstreams import GIF, WARDIAN, serving

import wardian

GIGABYTE = 10**9
MOST_GROWTH = 100 << 20


def test_files_go_in_and_out_with_no_code(tmp_path):
    (tmp_path / "source").write_bytes(b"\xff")
    session = wardian.Dispatcher(wardian.Sandbox()).session("chat", create=True)
    for name, content in {"a": "é", "b": bytearray(b"1"), "in/c": tmp_path / "source"}.items():
        session.write_file(name, content)
    assert session.eval("open('/mnt/data/a').read()") == "é"
    session.remove_file("b")
    assert session.list_files() == [wardian.FileInfo("a", 2), wardian.FileInfo("in/c", 1)]
    assert session.read_file("in/c") == b"\xff"
    with pytest.raises(FileNotFoundError, match='"b": there is no such file'):
        session.export_file("b", tmp_path / "source")
    assert (tmp_path / "source").read_bytes() == b"\xff"
    with pytest.raises(wardian.FileError, match="outside"):
        session.write_file("/etc/a", "")
    with pytest.raises(TypeError):
        session.write_file("a", 5)


def test_a_host_function_cannot_wait_for_its_own_session():
    session = wardian.Sandbox(functions={"peek": lambda: session.read_file("a")}).session()
    assert "fork the session" in session.run("peek()").error.message


def test_a_fifth_image_and_those_of_a_failed_call_are_named():
    dispatcher = wardian.Dispatcher(wardian.Sandbox())
    draw = f"for n in range(5): open(f'{{n}}.gif', 'wb').write({GIF})"
    for code, count, note in [(draw, 4, '"4.gif" is not'), (draw + "\n1/0", 0, "and 4 more")]:
        result = dispatcher.dispatch({"name": "run_python", "arguments": {"code": code}})
        assert len(result["content"]) == 1 + count
        assert note in result["structuredContent"]["warnings"][-1]


@pytest.fixture
def large(tmp_path):
    (tmp_path / "policy.toml").write_text('version = 1\nworkspace.size = "1GiB"\n')
    with open(tmp_path / "large", "wb") as file:
        file.seek(GIGABYTE - 3)
        file.write(b"end")
    yield tmp_path / "large"
    for file in tmp_path.glob("*large"):
        file.unlink()


def digest(file):
    hashed = hashlib.sha1()
    while piece := file.read(1 << 20):
        hashed.update(piece)
    return hashed.hexdigest()


def test_a_gigabyte_passes_through_a_durable_session_in_constant_memory(large):
    code = """
import pathlib, re, wardian
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
sandbox = wardian.Sandbox("policy.toml", state="state", audit="log")
session = wardian.Dispatcher(sandbox).session("chat", create=True)
session.eval("1")
before = peak()
session.write_file("large", pathlib.Path("large"))
assert session.eval("f = open('large'); f.seek(10**9 - 3); f.read()") == "end"
session.export_file("large", "copy of large")
session.close()
print(peak() - before)
"""
    assert (
        int(subprocess.check_output([sys.executable, "-c", code], cwd=large.parent)) < MOST_GROWTH
    )
    with large.open("rb") as original, large.with_name("copy of large").open("rb") as copy:
        assert digest(original) == digest(copy)


def test_a_gigabyte_passes_over_http_in_constant_memory(large):
    command = [WARDIAN, "serve", "--listen=127.0.0.1:0", "--policy", large.parent / "policy.toml"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(line for line in server.stderr if "http://" in line).split("//")[1]
            client = http.client.HTTPConnection(address.strip(), blocksize=1 << 20)

            def ask(*request):
                client.request(*request)
                return client.getresponse()

            def peak():
                status = Path(f"/proc/{server.pid}/status").read_text()
                return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024

            route = f"/v1/sessions/{json.load(ask('POST', '/v1/sessions'))['id']}/files/large"
            before = peak()
            with large.open("rb") as file:
                assert json.load(ask("PUT", route, file))["size"] == GIGABYTE
                file.seek(0)
                assert digest(ask("GET", route)) == digest(file)
            assert peak() - before < MOST_GROWTH
        finally:
            server.terminate()


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("session", [None, "../a b"])
def test_a_result_links_to_its_files_as_resources(transport, session):
    async def converse(server):
        async with mcp.Client(server) as client:
            code = "open('a #?%.bin', 'wb').write(b'\\xff'); open('b.txt', 'w').write('é')"
            made = await client.call_tool("run_python", {"code": code, "session": session})
            links = {it.name: it.uri for it in made.content if it.type == "resource_link"}
            [binary] = (await client.read_resource(links["a #?%.bin"])).contents
            [text] = (await client.read_resource(links["b.txt"])).contents
            assert (base64.b64decode(binary.blob), text.text) == (b"\xff", "é")
            for uri in ("file:///etc/passwd", f"{links['b.txt']}x"):
                with pytest.raises(mcp.MCPError):
                    await client.read_resource(uri)

    if transport == "stdio":
        asyncio.run(converse(mcp.StdioServerParameters(command=WARDIAN, args=["mcp"])))
    else:
        with serving() as url:
            asyncio.run(converse(f"{url}/mcp"))


def test_the_command_call_takes_files_and_saves_what_is_made(tmp_path):
    (tmp_path / "n.txt").write_text("7")
    code = "open('double.txt', 'w').write(2 * open('n.txt').read())"
    line = json.dumps({"name": "run_python", "arguments": {"code": code}}) + "\n"
    command = [WARDIAN, "call", "--jobs=1", "--file=n.txt", "--out=out"]
    subprocess.run(
        command, input=2 * line, text=True, cwd=tmp_path, check=True, capture_output=True
    )
    saved = {file.name: file.read_text() for file in (tmp_path / "out").iterdir()}
    assert saved == {"double.txt": "77", "double (2).txt": "77"}
