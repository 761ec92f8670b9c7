import asyncio

import wardian


def test_the_wheel_runs_shell_commands_on_a_sessions_files():
    with wardian.Sandbox("shell").session() as session:
        assert session.shell("tr a b < in > out", files={"in": "aa"}).isolation.startswith(
            "microvm"
        )
        assert session.eval("open('out').read()") == "bb"
        assert asyncio.run(session.shell_async("cat out; exit 2")).exit_code == 2
