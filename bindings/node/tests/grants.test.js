/** What a policy or an option lets a guest reach: folders, MCP servers and the microVM. */

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { Sandbox } from "wardian";
import { scratchFolder } from "./support.js";

const server = fileURLToPath(new URL("../../python/tests/scripted_server.py", import.meta.url));
const servers = { mcpServers: { crm: { command: "python3", args: [server] } } };

test("a folder below the policy's roots is mounted read-only, and no other", async (t) => {
  const folder = scratchFolder(t);
  writeFileSync(`${folder}/policy.toml`, "version = 1\nworkspace.mount_roots = ['.']");
  writeFileSync(`${folder}/a b`, "text");
  const sandbox = new Sandbox({ policy: pathToFileURL(`${folder}/policy.toml`) });
  const mounts = { all: folder, one: pathToFileURL(`${folder}/a b`) };
  const read = "open('all/a b').read() + open('one').read()";
  assert.equal(await sandbox.eval(read, {}, { mounts }), "texttext");
  await assert.rejects(sandbox.eval("open('one', 'w')", {}, { mounts }), /Read-only/);
  const outside = { mounts: { other: scratchFolder(t) } };
  await assert.rejects(sandbox.eval("1", {}, outside), /mount_roots/);
});

test("an MCP server's tool is called if it is allowed, trusted or approved", async (t) => {
  const asked = [];
  const sandbox = new Sandbox({
    timeout: "100s",
    upstream: { servers, allow: ["crm.echo"], trustReadOnly: ["crm"] },
    approve: (call) => asked.push(call.name) === 1,
  });
  assert.deepEqual(await sandbox.eval("await crm.echo(count=2)"), { count: 2 });
  assert.deepEqual(await sandbox.eval("await crm.get_user(), await crm.text()"), [
    "get-user",
    "text",
  ]);
  await assert.rejects(sandbox.eval("await crm.text()"), /PermissionError/);
  assert.deepEqual(asked, ["crm.text", "crm.text"]);

  const file = `${scratchFolder(t)}/servers.json`;
  writeFileSync(file, JSON.stringify(servers));
  const fromFile = new Sandbox({ timeout: "100s", upstream: { servers: file, allow: ["*"] } });
  assert.equal(await fromFile.eval("await crm.text()"), "text");
});

test("a command runs in the microVM, on its session's files, if the policy grants it", async () => {
  const session = await new Sandbox({ policy: "shell" }).session();
  await session.run("open('lines', 'w').write('b\\na\\n')");
  const { stdout, exitCode, isolation } = await session.shell("sort lines | tee sorted; exit 3");
  assert.deepEqual([stdout, exitCode], ["a\nb\n", 3]);
  assert.match(isolation, /^microvm/);
  assert.equal(await session.eval("open('sorted').read()"), "a\nb\n");
  await session.close();
  assert.match((await new Sandbox().shell("true")).error.message, /microvm/i);
});
