import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { once } from "node:events";
import { test } from "node:test";
import { Sandbox } from "wardian";
import { gate } from "./support.js";

test("a function may be sync or async, and knows its caller", async () => {
  const sandbox = new Sandbox({
    policy: "default",
    functions: {
      add: async (a, b) => a + b,
      echo: (...args) => args,
      who() {
        return this.caller;
      },
    },
  });
  assert.equal(await sandbox.eval("add(x, 1) * 2", { x: 20 }), 42);
  assert.deepEqual(await sandbox.eval("echo(2**70, b'a')"), [2n ** 70n, Buffer.from("a")]);
  assert.equal(await sandbox.eval("who()", {}, { caller: "me" }), "me");
});

test("a keyword goes to its parameter's place, for the approver too, or is refused", async () => {
  const body = (item, size = "small", count = 1) => [item, size, count];
  const order = { body, parameters: ["item", "size", "count"], changesState: true };
  const approve = ({ args: [, , count = 1] }) => count < 10;
  const sandbox = new Sandbox({ functions: { order, add: (a, b) => a + b }, approve });
  assert.deepEqual(await sandbox.eval("order('tea', count=2)"), ["tea", "small", 2]);
  await assert.rejects(sandbox.eval("order(count=500, item='tea')"), /PermissionError/);
  await assert.rejects(sandbox.eval("order('tea', item='gin')"), /TypeError: order.. takes each/);
  await assert.rejects(sandbox.eval("add(1, b=2)"), /TypeError: add.. takes no keyword/);
});

test("what a function throws is raised in the guest", async () => {
  const thrown = [new Error("a"), new RangeError("b"), new TypeError("c\ud800"), "d", null];
  const functions = {
    fail: (n) => Promise.reject(thrown[n]),
    unprintable: () => Promise.reject(Object.create(null)),
    unusable: () => Symbol(),
  };
  const sandbox = new Sandbox({ functions });
  const seen = async (code) => {
    const { type, message } = (await sandbox.run(code)).error;
    return `${type}: ${message}`;
  };
  assert.deepEqual(await Promise.all(thrown.map((_, n) => seen(`fail(${n})`))), [
    "HostError: a",
    "ValueError: b",
    "TypeError: c\ufffd",
    "HostError: d",
    "HostError: null",
  ]);
  assert.equal(await seen("unprintable()"), "HostError: the function failed");
  assert.match(await seen("unusable()"), /^TypeError: the type symbol cannot enter/);
});

test("a function that outlasts the run is told so", async () => {
  const [aborted, open] = gate();
  function hang() {
    once(this.signal, "abort").then(open);
    return new Promise(() => {});
  }
  const outcome = await new Sandbox({ functions: { hang } }).run("hang()", { timeout: 500 });
  assert.equal(outcome.status, "timeout");
  await aborted;
});

test("nothing starts once its run has ended", async () => {
  let calls = 0;
  const sandbox = await new Sandbox({ functions: { act: () => calls++ } }).ready();
  const onOutput = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500);
  const outcome = await sandbox.run("print(1, flush=True); act()", { timeout: 300, onOutput });
  assert.deepEqual([outcome.status, calls], ["timeout", 0]);
});

test("awaitable calls are under way at once", async () => {
  const [allHere, open] = gate();
  const body = (n) => (n === 2 && open()) || allHere.then(() => n * 2);
  const sandbox = new Sandbox({ functions: { fetch: { body, awaitable: true } } });
  const code = "import asyncio; await asyncio.gather(*map(fetch, range(3)))";
  assert.deepEqual(await sandbox.eval(code), [0, 2, 4]);
});

test("only a true from approve lets a change through", async () => {
  const verdicts = [() => true, () => "yes", () => undefined, () => assert.fail("broken")];
  const sandbox = new Sandbox({
    functions: { order: { body: () => "placed", changesState: true } },
    approve: async ({ args }) => verdicts[args[0]](),
  });
  const warned = once(process, "warning");
  const outcomes = await Promise.all(verdicts.map((_, n) => sandbox.run(`order(${n})`)));
  assert.deepEqual(
    outcomes.map(({ result, error }) => result ?? error.type),
    ["placed", "PermissionError", "PermissionError", "PermissionError"],
  );
  assert.match((await warned)[0].message, /approval of order threw/);
});

test("a function runs in its caller's context, and may use a full sandbox", async () => {
  const user = new AsyncLocalStorage();
  const inner = async () => [user.getStore(), await sandbox.eval("6 * 7")];
  const sandbox = new Sandbox({ functions: { inner }, concurrency: 1 });
  const calls = ["a", "b"].map((name) => user.run(name, () => sandbox.eval("inner()")));
  assert.deepEqual((await Promise.all(calls)).flat(), ["a", 42, "b", 42]);
});

test("a function that is not one is refused", () => {
  assert.throws(() => new Sandbox({ functions: { f: 1 } }), /function f must either have a body/);
});
