/** Node's side of `benches/peers/node.py`. It prints a median time for each line that it reads. */

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { Sandbox } from "wardian";

const TURN_MS = 5;
const sandbox = new Sandbox();
const run = () => sandbox.eval("x * 2 + 1", { x: 20 });

// V8 compiles what is used often.
for (let count = 0; count < 2000; count++) assert.equal(await run(), 41);
console.log("ready");
for await (const _ of createInterface({ input: process.stdin })) {
  const times = [];
  for (const end = performance.now() + TURN_MS; performance.now() < end; ) {
    const started = performance.now();
    await run();
    times.push(performance.now() - started);
  }
  console.log(times.sort((a, b) => a - b)[times.length >> 1] / 1000);
}
