"""The official MCP client, with Wardian in front of other servers."""

import asyncio
import json
import urllib.request

import mcp
import pytest
from mcp.types import ElicitResult
from upstreams import TOKEN, WARDIAN, caller, scripted, serving

TIMEOUT = 4
PROGRAM = """
import asyncio
print(await crm.text())
both = await asyncio.gather(crm.echo(count="1"), crm.echo(count=2), return_exceptions=True)
print(both[0], type(both[1]).__name__)
await crm.echo(count=1, from_="a\\u202eb")
"""


@pytest.fixture
def flags(tmp_path):
    (file := tmp_path / "servers.json").write_text(json.dumps({"mcpServers": {"crm": scripted()}}))
    return ["--upstream", str(file), "--allow-tool", "crm.text", "--timeout", f"{TIMEOUT}s"]


@pytest.fixture(params=["stdio", "http"])
def server(request, flags):
    if request.param == "stdio":
        yield mcp.StdioServerParameters(command=WARDIAN, args=["mcp", *flags])
    else:
        with serving("--concurrency", "1", *flags) as url:
            yield f"{url}/mcp"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_person_approves_each_call_and_may_take_longer_than_the_run(server, mode):
    asked = []

    async def person(context, params):
        asked.append(params.message)
        await asyncio.sleep(TIMEOUT + 0.5 if len(asked) == 1 else 0)
        return ElicitResult(action="accept" if '"count": 1' in params.message else "decline")

    async def main():
        async with mcp.Client(server, mode=mode, elicitation_callback=person) as client:
            await client.list_tools()
            for more in ({}, {"session": "s"}):
                result = await client.call_tool("run_python", {"code": PROGRAM, **more})
                assert result.structured_content["stdout"] == "text\n{'count': 1} PermissionError\n"
                assert result.structured_content["result"] == {"count": 1, "from": "a\u202eb"}

    asyncio.run(main())
    assert len(asked) == 6 and "crm.echo" in asked[0] and "a\\u{202e}b" in asked[2]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_client_that_cannot_ask_is_told_the_flag(server, mode):
    async def main():
        async with mcp.Client(server, mode=mode) as client:
            return await client.call_tool("run_python", {"code": "await crm.echo(count=1)"})

    assert "--allow-tool 'crm.echo'" in asyncio.run(main()).content[0].text


def test_a_call_that_is_cancelled_while_it_asks_is_undone(server):
    async def main():
        is_asked = asyncio.Event()

        async def absent(context, params):
            is_asked.set()
            await asyncio.Event().wait()

        async with mcp.Client(server, mode="legacy", elicitation_callback=absent) as client:

            def run(code):
                return client.call_tool("run_python", {"code": code, "session": "s"})

            await run("n = 1")
            asking = asyncio.ensure_future(run("n = 2; await crm.echo(count=1)"))
            await is_asked.wait()
            asking.cancel()
            return (await asyncio.wait_for(run("n"), 60)).structured_content["result"]

    assert asyncio.run(main()) == 1


def test_a_caller_gets_only_the_servers_that_its_entry_names(flags, tmp_path):
    def run(url, token):
        headers = {"Authorization": f"Bearer {token}"}
        request = urllib.request.Request(f"{url}/v1/run", b'{"code": "await crm.text()"}', headers)
        with urllib.request.urlopen(request) as response:
            return json.load(response)

    entries = caller(TOKEN, "upstream = ['crm']") + caller(TOKEN[::-1])
    (callers := tmp_path / "callers.toml").write_text(f"version = 1\n{entries}")
    with serving("--tokens", callers, *flags) as url:
        assert run(url, TOKEN)["result"] == "text"
        assert run(url, TOKEN[::-1])["error"]["type"] == "NameError"
