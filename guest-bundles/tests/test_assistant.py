"""A desktop user's data assistant, through the official MCP client."""

import asyncio
import os

import mcp
from upstreams import WARDIAN

MAKE = """
import pandas as pd
pd.DataFrame({"shop": list("aab"), "total": [1, 2, 4]}).to_excel("sales.xlsx", index=False)
"""
ANALYSE = """
%matplotlib inline
import pandas as pd
totals = pd.read_excel("/mnt/data/data/sales.xlsx").groupby("shop").total.sum()
totals.to_excel("totals.xlsx")
totals.plot.bar()
"""


def test_a_spreadsheet_is_analysed_and_the_results_are_in_the_users_folder(box, guest, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/sales.xlsx").write_bytes(box.run(MAKE).files[0].content)
    flags = ["--policy", guest, "--mount", str(tmp_path / "data"), "--out", str(tmp_path / "out")]
    server = mcp.StdioServerParameters(command=WARDIAN, args=["mcp", *flags], env=dict(os.environ))

    async def converse():
        async with mcp.Client(server) as client:
            assert '"data/sales.xlsx"' in (await client.list_tools()).tools[0].description
            return await client.call_tool("run_python", {"code": ANALYSE})

    kinds = [block.type for block in asyncio.run(converse()).content]
    assert kinds == ["text", "image", "resource_link", "resource_link"]
    assert (tmp_path / "out/figure-1.png").read_bytes().startswith(b"\x89PNG")
    code = "import pandas as pd; pd.read_excel('t.xlsx').total.tolist()"
    assert box.run(code, files={"t.xlsx": tmp_path / "out/totals.xlsx"}).result == [3, 4]
