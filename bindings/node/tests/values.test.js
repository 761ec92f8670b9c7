import assert from "node:assert/strict";
import { test } from "node:test";
import { Opaque, Sandbox } from "wardian";

const sandbox = new Sandbox();

test("values come back as they went in", async () => {
  const bytes = Buffer.from([0, 255]);
  for (const x of [
    ...[null, true, 0, -0, 0.1, 1e21, 2 ** 53, 5e-324, Number.MAX_SAFE_INTEGER, Number.NaN],
    ...[-Infinity, 2n ** 53n, -(10n ** 5000n), "", "\ufeffé😀\0", bytes, [], [[1, "a"], {}]],
    { $: "float", v: "NaN" },
    { 1023: "an index", "1st": "none" },
    JSON.parse('{"__proto__": {"admin": true}, "toString": 1, "then": 2}'),
    new Set([1, "a", bytes, [1, [2]], new Set([3])]),
    new Map([
      [1, new Map([[null, 2]])],
      [[1, 2], [3]],
    ]),
  ]) {
    assert.deepEqual(await sandbox.eval("x", { x }), x);
  }
});

test("the application's values arrive as the types that Python expects", async () => {
  class Point {
    x = 1;
  }
  for (const [x, repr] of [
    [2, "2"],
    [2n, "2"],
    [2 ** 53, "9007199254740992.0"],
    [undefined, "None"],
    [new Uint8Array([9, 97, 9]).subarray(1, 2), "b'a'"],
    [new Uint8Array([97]).buffer, "b'a'"],
    [new Float64Array([0.5]), "[0.5]"],
    [new Point(), "{'x': 1}"],
    [new URL("https://example.org/"), "'https://example.org/'"],
    ["a\ud83d", "'a\\ud83d'"],
    [new Date(1), "datetime.datetime(1970, 1, 1, 0, 0, 0, 1000, tzinfo=datetime.timezone.utc)"],
  ]) {
    assert.equal(await sandbox.eval("repr(x)", { x }), repr);
  }
});

test("what cannot enter is refused by its name", async () => {
  const cycle = [];
  cycle.push(cycle);
  for (const [x, message] of [
    [Promise.resolve(1), /type Promise cannot enter/],
    [{ f() {} }, /type function cannot enter/],
    [new Date(Number.NaN), /no date for Invalid Date/],
    [cycle, /holds itself/],
  ]) {
    await assert.rejects(sandbox.eval("x", { x }), { name: "TypeError", message });
  }
});

test("inputs count as they were at the call", async () => {
  const inputs = { items: [1], bytes: Buffer.from("a") };
  const running = sandbox.eval("items, bytes", inputs);
  inputs.items.push(2);
  inputs.bytes.fill(0);
  assert.deepEqual(await running, [[1], Buffer.from("a")]);
});

test("types that JavaScript lacks come in their plain form", async () => {
  const code = `from datetime import *; from decimal import Decimal
Decimal('1.10'), date(2020, 1, 2), datetime(2020, 1, 2, 3, 4, 5, 6), timedelta(1), 1j, range(3)`;
  const [range, ...plain] = (await sandbox.eval(code)).reverse();
  assert.deepEqual(plain, [
    "(0.0+1.0j)",
    86400,
    "2020-01-02T03:04:05.000006",
    "2020-01-02",
    "1.10",
  ]);
  assert.ok(range instanceof Opaque);
  assert.deepEqual({ ...range }, { typeName: "range", repr: "range(0, 3)" });
});

test("a result that was left out does not pass for the value", async () => {
  await assert.rejects(sandbox.eval("'a' * 20_000_000"), { name: "SandboxError" });
});
