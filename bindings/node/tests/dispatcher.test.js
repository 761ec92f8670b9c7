import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { Dispatcher, Sandbox } from "wardian";
import { FOREVER, inOwnProcess, scratchFolder, UNLIMITED } from "./support.js";

const schema = { type: "object", properties: { count: { type: "integer" } }, required: ["count"] };
const double = { name: "double", schema, body: async ({ count }) => ({ twice: 2 * count }) };
const sandbox = new Sandbox({ ...UNLIMITED, functions: { add: (a, b) => a + b } });
const dispatcher = new Dispatcher(sandbox, [double]);
const python = (code, session) => ({ name: "run_python", arguments: { code, session } });

test("the catalog comes in each format, and a call is answered in its own", async () => {
  const [first, ...others] = await dispatcher.definitions("anthropic");
  assert.match(first.description, /add\(\.\.\.\)/);
  assert.equal(others.at(-1).name, "double");
  assert.equal((await dispatcher.definitions())[0].function.name, "run_python");
  await assert.rejects(dispatcher.definitions("gemini"), TypeError);

  const call = { id: "c", function: { name: "double", arguments: '{"count": "4"}' } };
  assert.deepEqual(await dispatcher.dispatch(call), {
    role: "tool",
    tool_call_id: "c",
    content: '{"twice":8}',
  });
  assert.equal((await dispatcher.dispatch("not JSON")).isError, true);
});

test("calls on a session run in turn, and each caller has its own", async () => {
  const calls = [python("x = 1", "s"), python("x = add(x, 1)", "s"), python("x * 21", "s")];
  const answers = await dispatcher.dispatchAll(calls, { caller: "a" });
  assert.equal(answers[2].structuredContent.result, 42);
  assert.equal(await (await dispatcher.session("s", { caller: "a" })).eval("x"), 2);
  assert.equal(await dispatcher.session("s"), null);
});

test("a signal stops a call", async () => {
  const signal = AbortSignal.timeout(100);
  await assert.rejects(dispatcher.dispatch(python(FOREVER), { signal }), { name: "TimeoutError" });
});

test("a tool that cannot be registered fails each call", async () => {
  await assert.rejects(new Dispatcher(sandbox, [double, double]).definitions(), { kind: "config" });
});

test("a call that has changed its session is answered, even if the signal came after", async () => {
  const controller = new AbortController();
  const { signal } = controller;
  const call = { name: "run_python", arguments: { code: "x = 1; 1 / 0", session: "late" } };
  const answer = dispatcher.dispatch(call, { signal }).catch(() => "rejected");
  await setImmediate();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
  controller.abort();
  const isKept = (await dispatcher.dispatch(python("x", "late"))).isError === false;
  assert.equal((await answer) !== "rejected", isKept);
});

test("a misspelt caller does not share the anonymous one's sessions", async () => {
  await assert.rejects(dispatcher.dispatch(python("1"), { user: "a" }), /user: there is no such/);
  await assert.rejects(dispatcher.dispatch(python("1"), "a"), /as an object/);
});

test("a dispatcher takes no session", async () => {
  const session = await sandbox.session();
  assert.throws(() => new Dispatcher(session), /takes a Sandbox/);
});

test("with a state folder, its sessions outlive the process", async (context) => {
  const state = JSON.stringify(scratchFolder(context));
  const inAProcess = (code) =>
    inOwnProcess(`import { Dispatcher, Sandbox } from "wardian";
      const dispatcher = new Dispatcher(new Sandbox({ state: ${state} }));
      const answer = await dispatcher.dispatch(${JSON.stringify(python(code, "s"))});
      console.log(answer.structuredContent.result);`);
  await inAProcess("x = 41");
  assert.equal(await inAProcess("x + 1"), "42");
});

test("a result that is small as bytes and large as objects is not built", async () => {
  const outcome = await sandbox.run("[set()] * 1_900_000");
  assert.equal(outcome.truncated, true);
});
