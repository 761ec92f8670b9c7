/** The adapter, under the real AI SDK with a scripted model. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { generateText, stepCountIs } from "ai";
import { Dispatcher, Sandbox } from "wardian";
import { tools } from "wardian/ai";
import { scripted } from "./scripted.js";
import { FOREVER, inOwnProcess, scratchFolder, UNLIMITED } from "./support.js";

const sandbox = new Sandbox(UNLIMITED);
const DRAW = `import struct, zlib
def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
head = chunk(b"IHDR", struct.pack(">IIBBBBB", 3, 2, 8, 0, 0, 0, 0))
pixels = chunk(b"IDAT", zlib.compress(bytes(8)))
open("figure.png", "wb").write(b"\\x89PNG\\r\\n\\x1a\\n" + head + pixels + chunk(b"IEND", b""))`;

/** Gives the tools and the results that the model was sent. */
async function converse(conversation, calls, more = {}) {
  const model = scripted(calls);
  const options = { model, prompt: "go", stopWhen: stepCountIs(9), maxRetries: 0, ...more };
  const { text } = await generateText({
    ...options,
    tools: await tools(sandbox, { conversation }),
  });
  assert.equal(text, "done");
  const last = model.doGenerateCalls.at(-1);
  const results = last.prompt.filter(({ role }) => role === "tool");
  return [last.tools, results.map(({ content }) => content[0].output)];
}

test("a conversation has one session, which no other can name", async () => {
  await converse("ours", [{ code: "x = 20" }]);
  const [offered, [ours]] = await converse("ours", [{ code: "x + 1" }]);
  const [, [theirs]] = await converse("theirs", [{ code: "x", session: "ours" }]);
  assert.equal(JSON.parse(ours.value).result, 21);
  assert.equal(JSON.parse(theirs.value).error.type, "NameError");
  assert.doesNotMatch(JSON.stringify(offered.map((tool) => tool.inputSchema)), /session/);
  await assert.rejects(tools(sandbox), /give the conversation's id/);
});

test("the model sees a traceback as a result, and a figure as an image", async () => {
  const [, [failed, drawn]] = await converse("a", [{ code: "1 / 0" }, { code: DRAW }]);
  assert.deepEqual([failed.type, /Traceback/.test(failed.value)], ["text", true]);
  assert.equal(drawn.value[1].mediaType, "image/png");
  assert.match(JSON.stringify(drawn.value[1].data), /"iVBORw0KGgo/);
});

test("aborting the generation stops the guest", async () => {
  const abortSignal = AbortSignal.timeout(500);
  await converse("b", [{ code: `x = 1\n${FOREVER}` }], { abortSignal }).catch(() => {});
  const [, [after]] = await converse("b", [{ code: "x" }]);
  assert.equal(JSON.parse(after.value).error.type, "NameError");
});

test("an upload outlasts its process, and the application gets the files", async (context) => {
  const state = scratchFolder(context);
  await inOwnProcess(`
    const { Dispatcher, Sandbox } = await import("wardian");
    const dispatcher = new Dispatcher(new Sandbox({ state: ${JSON.stringify(state)} }));
    await (await dispatcher.session("chat", { create: true })).writeFile("n", "21");`);
  const dispatcher = new Dispatcher(new Sandbox({ state }));
  const model = scripted([{ code: "open('m', 'w').write(str(2 * int(open('n').read())))" }]);
  const own = await tools(dispatcher, { conversation: "chat" });
  const { steps } = await generateText({
    model,
    prompt: "go",
    tools: own,
    stopWhen: stepCountIs(3),
  });
  const [{ path, content }] = steps[0].toolResults[0].output.files;
  assert.deepEqual([path, content.toString()], ["m", "42"]);
});
