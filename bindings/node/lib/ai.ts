/** Wardian's tools for Vercel's AI SDK. */

import { jsonSchema, type ToolSet, tool } from "ai";
import { Dispatcher } from "./dispatcher.js";
import { checkOptions } from "./options.js";
import type { Artifact } from "./outcome.js";
import type { Sandbox } from "./sandbox.js";

export interface ToolsOptions {
  /** Names the session. Tools with the same name share variables and files, so it is one user's. */
  conversation: string;
  /** Who is asking. Each caller has conversations of its own. */
  caller?: string;
}

type Schema = Parameters<typeof jsonSchema>[0];
type Block = { type: "text"; text: string } | { type: "image"; mimeType: string; data: string };

/** What a step's `toolResults` hold. */
export interface ToolOutput {
  content: Block[];
  isError: boolean;
  /** What the call has made or changed. The model is not sent these. */
  files: Artifact[];
}

const dispatchers = new WeakMap<Sandbox, Dispatcher>();

function dispatcherOf(source: Sandbox | Dispatcher): Dispatcher {
  if (source instanceof Dispatcher) return source;
  const dispatcher = dispatchers.get(source) ?? new Dispatcher(source);
  dispatchers.set(source, dispatcher);
  return dispatcher;
}

/** For `generateText`, `streamText` or an agent. A traceback is a result, and not an error. */
export async function tools(source: Sandbox | Dispatcher, options: ToolsOptions): Promise<ToolSet> {
  const { conversation, caller } = options ?? {};
  if (!conversation)
    throw new TypeError("give the conversation's id: tools(sandbox, { conversation })");
  checkOptions(options, ["conversation", "caller"]);
  const dispatcher = dispatcherOf(source);
  type Definition = { name: string; description: string; inputSchema: Schema };
  const definitions = await dispatcher.define<Definition>("mcp", true);
  const adapt = ({ name, description, inputSchema }: Definition) =>
    tool<unknown, ToolOutput>({
      description,
      inputSchema: jsonSchema(inputSchema),
      execute: async (given, { abortSignal: signal }) => {
        const toolCall = { name, arguments: given };
        const answer = dispatcher.answer<ToolOutput>(toolCall, conversation, { caller, signal });
        const { result, files } = await answer;
        return { content: result.content, isError: result.isError, files };
      },
      toModelOutput: ({ output }) => forTheModel(output),
    });
  return Object.fromEntries(definitions.map((each) => [each.name, adapt(each)]));
}

function forTheModel({ content }: ToolOutput) {
  const [first] = content;
  // Not every provider takes a list of parts.
  if (content.length === 1 && first?.type === "text") {
    return { type: "text" as const, value: first.text };
  }
  const part = (block: Block) =>
    block.type === "text"
      ? block
      : { type: "image-data" as const, mediaType: block.mimeType, data: block.data };
  return { type: "content" as const, value: content.map(part) };
}
