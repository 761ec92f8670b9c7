"""The official MCP client against `wardian mcp` and `wardian serve`."""

import asyncio
import json

import mcp
import pytest
from upstreams import GIF, WARDIAN, serving


@pytest.fixture(params=["stdio", "http"])
def server(request, tmp_path):
    flags = ["--timeout", "1h", "--fuel", str(10**18), "--audit", str(tmp_path / "log")]
    if request.param == "stdio":
        yield mcp.StdioServerParameters(command=WARDIAN, args=["mcp", *flags])
        return
    with serving(*flags) as url:
        yield f"{url}/mcp"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_it_lists_runs_keeps_a_session_and_cancels(server, mode, tmp_path):
    async def converse(client):
        async def run(code):
            return await client.call_tool("run_python", {"code": code, "session": "s"})

        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["read_file"].annotations.read_only_hint
        drawn = await run(f"n = 41; open('plot.gif', 'wb').write({GIF}); 2 ** 70")
        assert (drawn.content[1].type, drawn.content[1].mime_type) == ("image", "image/gif")
        assert drawn.structured_content["result_repr"] == str(2**70)
        assert (await run("1 / 0")).is_error
        with pytest.raises(mcp.MCPError, match="the tools are") as unknown:
            await client.call_tool("absent", {})
        assert unknown.value.code == -32602

        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(run("n = 0\nwhile True: pass"), 1)
        # This waits for the session's turn, so it answers only if the guest was stopped.
        assert (await asyncio.wait_for(run("n + 1"), 60)).structured_content["result"] == 42

    async def main():
        async with mcp.Client(server, mode=mode) as client:
            await converse(client)

    asyncio.run(main())
    statuses = [json.loads(line)["status"] for line in (tmp_path / "log").read_text().splitlines()]
    assert statuses == ["ok", "exception", "rejected", "cancelled", "ok"]
