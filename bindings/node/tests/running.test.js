import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { Sandbox, SandboxError, WardianError } from "wardian";
import { FOREVER, scratchFolder, UNLIMITED } from "./support.js";

const sandbox = new Sandbox();

test("run gives what the code did, and eval gives the value or rejects", async () => {
  assert.equal(await sandbox.eval("x * 2 + 1", { x: 20 }), 41);
  const outcome = await sandbox.run("print('hi')\n1 / 0", { id: 7 });
  assert.deepEqual(
    [outcome.id, outcome.status, outcome.ok, outcome.stdout, outcome.isolation],
    [7, "exception", false, "hi\n", "wasm"],
  );
  assert.deepEqual([outcome.error.type, outcome.error.line], ["ZeroDivisionError", 2]);
  assert.ok(outcome.usage.fuel > 0 && outcome.usage.peakMemoryBytes > 2 ** 20);
  await assert.rejects(sandbox.eval("1 / 0"), (error) => {
    assert.ok(error instanceof SandboxError && error instanceof WardianError);
    return error.message.startsWith("ZeroDivisionError") && error.outcome.status === "exception";
  });
  await assert.rejects(sandbox.eval("exit()"), /exited with 0/);
});

test("each option reaches the guest", async (t) => {
  const path = `${scratchFolder(t)}/host file.txt`;
  writeFileSync(path, "copied");
  const code = `import sys, time, random
open('out.bin', 'wb').write(b'\\0\\xff')
[open(name).read() for name in 'abc'], input(), sys.argv[1:], time.time(), random.random()`;
  const options = {
    files: { a: "text", b: Buffer.from("bytes"), c: pathToFileURL(path) },
    stdin: "line\n",
    args: ["-x"],
    clock: new Date(1_500),
    seed: 2n ** 63n,
  };
  const { result, files } = await sandbox.run(code, options);
  assert.deepEqual(result.slice(0, 4), [["text", "bytes", "copied"], "line", ["-x"], 1.5]);
  assert.deepEqual(result, await sandbox.eval(code, {}, options));
  assert.deepEqual(files, [{ path: "out.bin", size: 2, content: Buffer.from([0, 255]) }]);
  assert.equal(await sandbox.eval("b'a'", {}, { resultFormat: "plain" }), "YQ==");
});

test("limits are outcomes, and a number of time is milliseconds", async () => {
  const loose = new Sandbox(UNLIMITED);
  const late = await loose.run(FOREVER, { timeout: 50 });
  assert.deepEqual([late.status, /50ms/.test(late.error.message)], ["timeout", true]);
  assert.equal((await loose.run(FOREVER, { fuel: 1e7 })).status, "out_of_fuel");
  assert.equal((await loose.run("bytes(10**8)", { memory: "32MiB" })).status, "out_of_memory");
});

test("a bad option is named", async () => {
  for (const [options, message] of [
    [{ timout: 5 }, /^timout: there is no such option/],
    [{ timeout: "soon" }, /^timeout: "soon" is not a time/],
    [{ timeout: "2000" }, /^timeout: "2000" needs a unit/],
    [{ hostFiles: { a: "/etc/passwd" } }, /^hostFiles: there is no such option/],
    [{ fuel: -1 }, /^fuel: give a whole number/],
    [{ files: { a: 1 } }, /^files: give a string or a Uint8Array/],
    [{ inputs: [1] }, /^inputs: give an object/],
  ]) {
    await assert.rejects(sandbox.run("1", options), { name: "TypeError", message });
  }
  await assert.rejects(sandbox.run(), { name: "TypeError", message: "code: it is missing" });
  await assert.rejects(sandbox.run("'\ud800'"), { name: "TypeError", message: /lone surrogate/ });
  await assert.rejects(new Sandbox({ memry: 1 }).ready(), /memry: there is no such option/);
  assert.throws(() => new Sandbox("data"), /policy: "data"/);
});

test("a sandbox that cannot be made fails each call, and nothing else", async () => {
  new Sandbox({ policy: "never-used" });
  const broken = new Sandbox({ policy: "absent" });
  for (const attempt of [() => broken.ready(), () => broken.eval("1"), () => broken.session()]) {
    await assert.rejects(attempt, { name: "WardianError", kind: "config", message: /absent/ });
  }
  await assert.rejects(sandbox.compile("1 +"), /SyntaxError/);
});

test("compiled code is called with inputs", async () => {
  const formula = await new Sandbox({ policy: "formula" }).compile("math.sqrt(x) + y");
  assert.deepEqual(formula.freeNames, ["x", "y"]);
  assert.equal(await formula({ x: 16, y: 1 }), 5);
  assert.equal((await formula.run({ inputs: { x: 1 } })).error.type, "NameError");
});

test("output is heard in order and in whole characters, before the outcome", async () => {
  const heard = [];
  const code = `import os, time
for stream, part in (1, b'\\xe2\\x82'), (1, b'\\xac'), (2, b'!'):
    os.write(stream, part); time.sleep(0.02)`;
  await sandbox.run(code, { onOutput: (...event) => heard.push(event) });
  assert.deepEqual(heard.flat(), ["stdout", "€", "stderr", "!"]);

  const onOutput = () => assert.fail("from the listener");
  const endless = `print(1, flush=True)\n${FOREVER}`;
  await assert.rejects(new Sandbox(UNLIMITED).run(endless, { onOutput }), /from the listener/);
  const later = { onOutput: () => setImmediate().then(onOutput) };
  await assert.rejects(new Sandbox(UNLIMITED).run(endless, later), /from the listener/);
});

test("a signal stops the guest, and each run has an audit record", async (t) => {
  const audit = `${scratchFolder(t)}/audit.jsonl`;
  const audited = new Sandbox({ ...UNLIMITED, audit });
  const controller = new AbortController();
  const options = { signal: controller.signal, caller: "me" };
  const onOutput = () => controller.abort(new Error("enough"));
  const endless = `print(1, flush=True)\n${FOREVER}`;
  await assert.rejects(audited.run(endless, { ...options, onOutput }), /enough/);
  await assert.rejects(audited.run("1", options), /enough/);
  const records = readFileSync(audit, "utf8").trim().split("\n").map(JSON.parse);
  assert.deepEqual(
    records.map(({ status, caller }) => [status, caller]),
    [["cancelled", "me"]],
  );
});

test("a thousand calls at once each get their own answer", async () => {
  const numbers = Array.from({ length: 1000 }, (_, n) => n);
  assert.deepEqual(await Promise.all(numbers.map((n) => sandbox.eval("n", { n }))), numbers);
});
