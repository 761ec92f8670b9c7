/** Wardian in someone else's process: its event loop, its signals and its threads. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { Sandbox } from "wardian";
import { FOREVER, gate, inOwnProcess, UNLIMITED } from "./support.js";

/** How often the event loop turns while `work` is under way. */
async function turnsDuring(work) {
  let [turns, isDone] = [0, false];
  const done = work.finally(() => {
    isDone = true;
  });
  for (; !isDone; turns++) await setImmediate();
  await done;
  return turns;
}

test("timers, files and child processes go on while guests fill every thread", async () => {
  const sandbox = new Sandbox(UNLIMITED);
  const controller = new AbortController();
  const busy = Array.from({ length: 8 }, () => {
    const [started, onOutput] = gate();
    const code = `print(1, flush=True)\n${FOREVER}`;
    return [started, sandbox.run(code, { onOutput, signal: controller.signal })];
  });
  await Promise.all(busy.map(([started]) => started));
  assert.ok((await (await import("node:fs/promises")).stat(".")).isDirectory());
  assert.equal(execFileSync("echo", ["forked"], { encoding: "utf8" }), "forked\n");
  assert.equal(await sandbox.eval("6 * 7"), 42);
  controller.abort();
  await Promise.all(busy.map(([, running]) => assert.rejects(running, { name: "AbortError" })));
});

test("an endless series of short calls leaves the event loop its turns", async () => {
  const sandbox = await new Sandbox().ready();
  let turns = 0;
  const counting = (async () => {
    for (; turns < 20; turns++) await setImmediate();
  })();
  while (turns < 20) assert.equal(await sandbox.eval("6 * 7"), 42);
  await counting;
});

test("a large value is built in slices, and one made to collide is given up", async () => {
  const { decode } = await import(new URL("decode.js", import.meta.resolve("wardian")));
  const head = (tag, number) =>
    Buffer.concat([Buffer.of(tag), Buffer.from(Float64Array.of(number).buffer)]);
  const numbers = Buffer.concat([head(6, 3e6), Buffer.alloc(9 * 3e6, head(2, 0.5))]);
  assert.ok((await turnsDuring(decode(numbers))) > 1);

  const sandbox = new Sandbox(UNLIMITED);
  assert.equal((await sandbox.eval("{str(n): n for n in range(200_000)}"))[199_999], 199_999);
  // V8 hashes an integer by its lowest 64 bits.
  await assert.rejects(
    sandbox.eval("{n << 64 for n in range(100_000)}"),
    /takes too long to build/,
  );
});

test("a value that would fill the heap is refused, and Node goes on", async () => {
  const source = `
    import { Sandbox } from "wardian";
    const sandbox = new Sandbox();
    console.log((await sandbox.eval("[{'1023': 0}] * 50_000")).length);
    console.log(await sandbox.eval("[set()] * 570_000").catch((error) => error.message));`;
  const printed = await inOwnProcess(source, "--max-old-space-size=128");
  assert.equal(printed, "50000\nthe guest's value does not fit in Node's heap");
});

test("a guest's crash is an outcome, and V8 still catches its own faults", async () => {
  const printed = await inOwnProcess(`
    import { Sandbox } from "wardian";
    // (module (memory 1) (func (export "f") (drop (i32.load (i32.const -1)))))
    const hex = "0061736d01000000010401600000030201000503010001070501016600000a0a010800417f2802001a0b";
    const { instance } = await WebAssembly.instantiate(Buffer.from(hex, "hex"));
    const faults = () => { try { instance.exports.f() } catch (error) { return error.name } };
    const sandbox = new Sandbox();
    const seen = new Set([faults()]);
    for (let round = 0; round < 20; round++) {
      const crashes = [1, 2, 3, 4].map(() => sandbox.run("import os; os.abort()"));
      seen.add(faults());
      for (const { status } of await Promise.all(crashes)) seen.add(status);
      // Alone, it starts on V8's own thread.
      seen.add((await sandbox.run("import os; os.abort()")).status);
      if (round === 5) process.on("SIGILL", () => seen.add("the application's handler"));
    }
    console.log([...seen].join(), await sandbox.eval("6 * 7"));`);
  assert.equal(printed, "RuntimeError,crashed 42");
});

test("Node ends when its work does, and not before, even with garbage collected", async () => {
  const printed = await inOwnProcess(`
    import { Sandbox } from "wardian";
    const sandbox = new Sandbox({ functions: { ask: { external: true }, hang: () => new Promise(() => {}) } });
    globalThis.kept = await sandbox.session();
    await kept.run("ask()", { onOutput() {} });
    setInterval(gc, 20).unref();
    sandbox.run("hang()", { timeout: 500 }).then(({ status }) => console.log(status));`);
  assert.equal(printed, "timeout");
});

test("a process may exit while guests run", async () => {
  const printed = await inOwnProcess(`
    import { Sandbox } from "wardian";
    const sandbox = new Sandbox({ functions: { leave: () => process.exit(console.log("left")) } });
    sandbox.run("while True: print(1, flush=True)", { onOutput() {} });
    sandbox.run("leave()");`);
  assert.equal(printed, "left");
});

test("a worker thread may be terminated while its guests run", async () => {
  const source = `
    const { parentPort, workerData } = require("node:worker_threads");
    import(workerData).then(({ Sandbox }) => {
      const sandbox = new Sandbox({ functions: { ping: () => parentPort.postMessage("running") } });
      sandbox.run("while True: print(1, flush=True)", { onOutput() {} });
      for (const _ of [1, 2, 3]) sandbox.run("while True: ping()");
    });`;
  for (let round = 0; round < 20; round++) {
    const worker = new Worker(source, { eval: true, workerData: import.meta.resolve("wardian") });
    await once(worker, "message");
    await worker.terminate();
  }
  assert.equal(await new Sandbox().eval("6 * 7"), 42);
});
