import { MockLanguageModelV3 } from "ai/test";

/** A model that calls `run_python` with each of these arguments, and then says "done". */
export function scripted(calls) {
  const parts = calls.map((given, n) => ({
    type: "tool-call",
    toolCallId: `c${n}`,
    toolName: "run_python",
    input: JSON.stringify(given),
  }));
  const doGenerate = async () => ({
    finishReason: { unified: parts.length > 0 ? "tool-calls" : "stop" },
    content: [parts.shift() ?? { type: "text", text: "done" }],
    usage: { inputTokens: {}, outputTokens: {} },
    warnings: [],
  });
  return new MockLanguageModelV3({ doGenerate });
}
