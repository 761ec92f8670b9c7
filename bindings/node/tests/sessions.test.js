import assert from "node:assert/strict";
import { readdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { DEFER, Dispatcher, Sandbox } from "wardian";
import { FOREVER, inOwnProcess, scratchFolder, UNLIMITED } from "./support.js";

const sandbox = new Sandbox(UNLIMITED);

test("calls run in the order in which they were made", async () => {
  const session = await sandbox.session();
  const numbers = Array.from({ length: 200 }, (_, n) => n);
  session.run("seen = []");
  for (const n of numbers) session.run("seen.append(n)", { inputs: { n } });
  assert.deepEqual(await session.eval("seen"), numbers);
});

test("it forks, returns to a checkpoint, and closes", async () => {
  const session = await sandbox.session();
  await session.run("x = 1");
  const checkpoint = await session.checkpoint();
  await session.run("x = 2");
  const fork = await session.fork();
  session.restore(checkpoint);
  assert.deepEqual([await session.eval("x"), await fork.eval("x")], [1, 2]);
  assert.notEqual(session.id, fork.id);
  await session[Symbol.asyncDispose]();
  assert.deepEqual([session.closed, fork.closed], [true, false]);
  await assert.rejects(session.save(), { kind: "session_closed" });
  await assert.rejects(fork.restore(fork), TypeError);
});

test("an aborted call is rolled back before it rejects", async () => {
  const session = await sandbox.session();
  await session.run("x = 1");
  const controller = new AbortController();
  const options = { signal: controller.signal, onOutput: () => controller.abort() };
  const endless = `x = 2; print(x, flush=True)\n${FOREVER}`;
  await assert.rejects(session.run(endless, options), { name: "AbortError" });
  assert.equal(await session.eval("x"), 1);
});

test("a suspended call is saved, and resumed in another process", async (t) => {
  const options = { functions: { ask: { external: true } } };
  const session = await new Sandbox(options).session();
  const { status, pending } = await session.run("x = 20; x * ask('factor', hint=2**60) + 2");
  assert.equal(status, "suspended");
  assert.deepEqual(await session.pending(), pending);
  const { id, ...call } = pending[0];
  assert.deepEqual(call, {
    kind: "call",
    name: "ask",
    args: ["factor"],
    kwargs: { hint: 2n ** 60n },
  });

  const file = `${scratchFolder(t)}/saved`;
  writeFileSync(file, await session.save());
  const printed = await inOwnProcess(`
    import { readFileSync } from "node:fs";
    import { Sandbox } from "wardian";
    const sandbox = new Sandbox(${JSON.stringify(options)});
    const session = await sandbox.load(readFileSync(${JSON.stringify(file)}));
    console.log((await session.resume({ "${id}": 2 })).result);`);
  assert.equal(printed, "42");

  await assert.rejects(session.resume({ other: 1 }), { kind: "resume" });
  assert.equal((await session.resume({ [id]: new RangeError("no") })).error.type, "ValueError");
  assert.equal(await session.cancel(), false);
  await assert.rejects(sandbox.load(Buffer.from("not a session")), { kind: "load" });
});

test("an approval can wait for a person", async () => {
  const functions = { order: { body: () => "placed", changesState: true } };
  const session = await new Sandbox({ functions, approve: () => DEFER }).session();
  const [{ id, kind }] = (await session.run("order()")).pending;
  assert.deepEqual([kind, (await session.resume({ [id]: true })).result], ["approval", "placed"]);
});

test("a function that calls its own session is refused, and does not hang", async () => {
  const again = async () => (await session.run("1")).status;
  const session = await new Sandbox({ functions: { again } }).session();
  assert.equal(await session.eval("again()"), "rejected");
});

test("a session that is saved without its guest leaves that in the state folder", async (t) => {
  const state = scratchFolder(t);
  const session = await new Sandbox({ state }).session();
  await session.run("x = 21");
  const [small, whole] = [await session.save({ includeGuest: false }), await session.save()];
  assert.ok(10 * small.length < whole.length);
  assert.notDeepEqual(readdirSync(state), []);
  assert.equal(await (await new Sandbox({ state }).load(small)).eval("x * 2"), 42);
});

test("files go in and out in their turn, with no code", async (context) => {
  const session = await new Dispatcher(sandbox).session("chat", { create: true });
  const copy = pathToFileURL(`${scratchFolder(context)}/copy`);
  session.writeFile("a", "é");
  session.run("open('b', 'wb').write(open('a', 'rb').read()[:1])");
  assert.deepEqual(await session.readFile("b"), Buffer.from([0xc3]));
  await session.exportFile("a", copy);
  await session.writeFile("in/c", copy);
  await session.removeFile("a");
  const expected = [
    { path: "b", size: 1 },
    { path: "in/c", size: 2 },
  ];
  assert.deepEqual(await session.listFiles(), expected);
  await assert.rejects(session.readFile("a"), { kind: "file_not_found" });
});
