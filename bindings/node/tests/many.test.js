import assert from "node:assert/strict";
import { test } from "node:test";
import { Sandbox, SandboxError } from "wardian";
import { FOREVER, UNLIMITED } from "./support.js";

const sandbox = new Sandbox();

test("a judge takes each kind of case, and a prelude", async () => {
  const cases = [
    { call: "f", args: [4, 6], result: 2 },
    { call: "f", args: ["4", 6], raises: "TypeError" },
    { test: "assert f(9, 6) == 4" },
    { stdin: "", stdout: "1" },
    { test: FOREVER, limits: { fuel: 50_000_000 } },
  ];
  const code = "def f(a, b): return gcd(a, b)\nprint(1)";
  const report = await sandbox.judge(code, cases, { prelude: "from math import gcd", id: "a" });
  const verdicts = ["accepted", "accepted", "wrong_answer", "accepted", "out_of_fuel"];
  assert.deepEqual(
    report.cases.map((one) => one.verdict),
    verdicts,
  );
  assert.deepEqual([report.id, report.passed, report.cases[3].stdout], ["a", false, "1\n"]);
  assert.match(report.cases[2].difference, /assert f\(9, 6\) == 4/);
});

test("cases and options that mean nothing are refused", async () => {
  await assert.rejects(sandbox.judge("", []), /no cases/);
  await assert.rejects(sandbox.judge("", [{ call: "f", expected: 1 }]), /unknown key "expected"/);
  await assert.rejects(sandbox.judge("", [{ stdout: "" }], { strict: true }), /strict/);
});

test("a signal stops a judge and a map", async () => {
  const unlimited = new Sandbox(UNLIMITED);
  const options = () => ({ signal: AbortSignal.timeout(100) });
  const aborted = { name: "TimeoutError" };
  await assert.rejects(unlimited.judge("", [{ test: FOREVER }], options()), aborted);
  await assert.rejects(unlimited.map(FOREVER, [{}, {}], options()), aborted);
});

test("a map gives each row's result, or its error", async () => {
  const rows = Array.from({ length: 5000 }, (_, n) => ({ n }));
  assert.deepEqual(
    await sandbox.map("n * 2", rows),
    rows.map(({ n }) => n * 2),
  );
  assert.deepEqual(await sandbox.map("n", []), []);
  const formula = await sandbox.compile("6 // n");
  const some = [{ n: 2 }, { n: 0 }, { n: 3 }];
  await assert.rejects(formula.map(some), /ZeroDivisionError/);
  const [first, failed, last] = await formula.map(some, { returnErrors: true });
  assert.deepEqual([first, failed instanceof SandboxError, last], [3, true, 2]);
});
