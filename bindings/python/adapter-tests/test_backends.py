"""Wardian as the sandbox of deepagents, and of the OpenAI Agents SDK."""

import asyncio
import io
from importlib.metadata import version
from pathlib import Path

import agents
import pytest
from agents.sandbox import LocalSnapshotSpec, Manifest, SandboxAgent, SandboxRunConfig, errors
from agents.sandbox.entries import File
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain_tests.integration_tests import SandboxIntegrationTests
from openai.types.responses import ResponseCustomToolCall

import wardian
from wardian.adapters.deepagents import Backend
from wardian.adapters.openai_agents import SandboxClient

FOR_VERSION_0_6 = """test_write_existing_file_fails test_glob test_glob_basic_pattern
    test_glob_with_directories test_glob_hidden_files_explicitly test_glob_with_character_class
    test_glob_with_question_mark"""
PATCH = """*** Begin Patch
*** Update File: main.py
@@
-print(6 * 6)
+print(6 * 7)
*** End Patch
"""


@pytest.mark.asyncio
class TestDeepAgents(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    def sandbox(self):
        with Backend(wardian.Sandbox("unix")) as backend:
            yield backend

    @pytest.fixture(autouse=True)
    def expect_the_suites_own_failures(self, request):
        if request.node.name in FOR_VERSION_0_6.split() and not version("deepagents").startswith(
            "0.6."
        ):
            why = "since 0.7, the base class overwrites, and globs only files, by full path"
            request.applymarker(pytest.mark.xfail(reason=why, raises=AssertionError, strict=True))


def test_a_deep_agent_is_told_of_a_timeout_and_of_where_it_can_write():
    backend = Backend()
    stopped = backend.execute("echo a; sleep 99", timeout=1)
    assert (
        stopped.exit_code == 124
        and stopped.output.startswith("a\n")
        and "Timeout" in stopped.output
    )
    assert "outside the working directory" in backend.upload_files([("/etc/a", b"")])[0].error


def test_a_sandbox_agent_edits_and_runs_a_script():
    edit = ResponseCustomToolCall(
        type="custom_tool_call", name="apply_patch", call_id="a", input=PATCH
    )
    run = function_call("exec_command", {"cmd": "python3 main.py"}, call_id="b")
    model = ScriptedModel([[edit], [run], [assistant_message("done")]])
    manifest = Manifest(entries={"main.py": File(content=b"print(6 * 6)\n")})
    agent = SandboxAgent(name="coder", model=model, default_manifest=manifest)
    sandbox = SandboxRunConfig(client=SandboxClient(wardian.Sandbox("unix")))
    config = agents.RunConfig(sandbox=sandbox, tracing_disabled=True)
    asyncio.run(agents.Runner.run(agent, "go", run_config=config))
    assert model.last_call.input[-1]["output"].rstrip().endswith("\n42")


def test_a_sandbox_session_passes_bytes_and_is_resumed_from_its_snapshot(tmp_path):
    async def use():
        client = SandboxClient()
        manifest = Manifest(environment={"value": {"WHO": "a b"}})
        session = await client.create(
            snapshot=LocalSnapshotSpec(base_path=tmp_path), manifest=manifest
        )
        async with session:
            await session.write(Path("in/a.bin"), io.BytesIO(b"\xff\0"))
            assert (await session.exec('cat in/a.bin; echo "$WHO"')).stdout == b"\xff\0a b\n"
            assert [entry.path for entry in await session.ls("in")] == ["/workspace/in/a.bin"]
            with pytest.raises(errors.ExecTimeoutError):
                await session.exec("sleep 99", timeout=0.2)
            with pytest.raises(errors.WorkspaceReadNotFoundError):
                await session.read(Path("absent"))
        stored = client.serialize_session_state(session.state)
        await client.delete(session)
        async with await client.resume(client.deserialize_session_state(stored)) as resumed:
            assert (await resumed.read(Path("in/a.bin"))).read() == b"\xff\0"

    asyncio.run(use())
