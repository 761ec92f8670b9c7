/** Runs the JavaScript examples in the README and the docs. */

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { inOwnProcess } from "./support.js";

const root = new URL("../../../", import.meta.url);
const pages = readdirSync(new URL("docs", root)).filter((name) => name.endsWith(".md"));
const examples = ["README.md", ...pages.map((name) => `docs/${name}`)].flatMap((page) =>
  [...readFileSync(new URL(page, root), "utf8").matchAll(/```js\n(.*?)```/gs)].map(
    ([, code], number) => [`${page}, example ${number + 1}`, code],
  ),
);
const MODEL = `const model = (await import("./scripted.js")).scripted([{ code: "6 * 7" }]);`;

test("the pages have examples", () => assert.ok(examples.length > 2));

for (const [name, code] of examples) {
  test(`${name} prints what its comments say`, async () => {
    const promised = [...code.matchAll(/console\.log\(.*\); \/\/ (.*)/g)].map(([, text]) => text);
    assert.equal(await inOwnProcess(`${MODEL}\n${code}`), promised.join("\n"));
  });
}
