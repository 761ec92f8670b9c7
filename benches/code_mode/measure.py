"""Who has committed fixes in the last week? Asked of `git` and `clock`, directly and in code."""

from __future__ import annotations

import asyncio
import json
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import mcp

COMMITS, HOUR, WEEK = 300, 3600, 7 * 24
PROGRAM = """
import asyncio, collections, datetime, re
log, now = await asyncio.gather(
    git.git_log(repo_path=repository, max_count=300), clock.get_current_time(timezone="UTC")
)
since = datetime.datetime.fromisoformat(now["datetime"]) - datetime.timedelta(days=7)
fixes = re.findall(r"Author: .*?(team-\\w).*\\nDate: (.*)\\nMessage: .?Fix", log)
dict(collections.Counter(who for who, at in fixes if datetime.datetime.fromisoformat(at) > since))
"""


def make_repository(folder: str) -> Counter[str]:
    """With a commit every two hours. Gives the right answer."""
    stream, expected, now = "", Counter[str](), int(time.time())
    for number in range(COMMITS):
        age, who = 2 * (COMMITS - number) - 1, f"team-{'abcd'[number % 4]}"
        message = f"{'Extend' if number % 3 else 'Fix'} the handling of order {number}\n"
        expected[who] += message.startswith("Fix") and age < WEEK
        stream += f"commit refs/heads/main\ncommitter {who} <> {now - age * HOUR} +0000\n"
        stream += f"data {len(message)}\n{message}\n"
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", folder], check=True)
    subprocess.run(
        ["git", "-C", folder, "fast-import", "--quiet"], input=stream.encode(), check=True
    )
    return expected


async def use(server: dict[str, Any], tool: str, arguments: dict[str, Any]) -> tuple[int, str]:
    """The bytes of a server's catalog as a model gets it, and the text of one call's result."""
    async with mcp.Client(mcp.StdioServerParameters(**server), mode="legacy") as client:
        tools = (await client.list_tools()).tools
        catalog = [[each.name, each.description, each.input_schema] for each in tools]
        result = await client.call_tool(tool, arguments)
        assert not result.is_error, result
        text = "".join(part.text for part in result.content)
        return len(json.dumps(catalog, separators=(",", ":"))), text


async def main(folder: str) -> None:
    expected = make_repository(folder)
    servers: dict[str, Any] = {
        "git": {"command": "mcp-server-git", "args": ["--repository", folder]},
        "clock": {"command": "mcp-server-time"},
    }
    (file := Path(folder, "servers.json")).write_text(json.dumps({"mcpServers": servers}))
    flags = ["--upstream", str(file), "--allow-tool", "git.git_log", "--allow-tool", "clock.*"]
    direct = [
        await use(servers["git"], "git_log", {"repo_path": folder, "max_count": COMMITS}),
        await use(servers["clock"], "get_current_time", {"timezone": "UTC"}),
    ]
    arguments = {"code": PROGRAM, "inputs": {"repository": folder}}
    coded = await use({"command": "wardian", "args": ["mcp", *flags]}, "run_python", arguments)
    assert json.loads(coded[1])["result"] == expected, coded
    print("| The model reads, in bytes | Catalog | Results |\n|---|---|---|")
    for name, uses in {"Calling the tools": direct, "In code mode": [coded]}.items():
        catalog, results = sum(it[0] for it in uses), sum(len(it[1].encode()) for it in uses)
        print(f"| {name} | {catalog:,} | {results:,} |")
    print(f"The program has {len(PROGRAM)} bytes, and gives {coded[1]}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(scratch))
