/** Takes a model's raw tool calls, and answers in the same format. */

import { call, handleOf } from "./call.js";
import { encode } from "./encode.js";
import { WardianError } from "./errors.js";
import { type Application, type Body, Calls, within } from "./functions.js";
import { type Handle, native } from "./native.js";
import { checkOptions } from "./options.js";
import type { Artifact } from "./outcome.js";
import type { Engine } from "./runner.js";
import { Sandbox } from "./sandbox.js";
import { Session } from "./session.js";

export type Format = "openai" | "responses" | "anthropic" | "mcp";

/** A vendor's own type can be given in its place. */
type Json = Record<string, unknown>;

/** One of the application's tools. */
export interface Tool {
  name: string;
  /** Gets the arguments as one object, after they pass `schema`. */
  body: Body;
  schema: object;
  description?: string;
  /** Each call needs a yes from the sandbox's `approve`. */
  changesState?: boolean;
  outputSchema?: object;
  version?: string;
  toolset?: string;
}

export interface DispatchOptions {
  /** Each caller has sessions of its own. */
  caller?: string | undefined;
  signal?: AbortSignal | undefined;
}

/**
 * The built-in tools and the application's own, under one sandbox's policy.
 *
 * A bad call gets an error result. Only a failure of the host rejects.
 */
export class Dispatcher {
  readonly #engine: Engine;
  readonly #application: Application;
  readonly #ready: Promise<Handle>;

  constructor(sandbox: Sandbox, tools: Tool[] = []) {
    if (!(sandbox instanceof Sandbox)) {
      throw new TypeError("a Dispatcher takes a Sandbox, and makes its own sessions");
    }
    const listed = tools.map(({ body, schema, outputSchema, ...plain }) => {
      if (typeof body !== "function") throw new TypeError(`the tool ${plain.name} has no body`);
      return {
        ...plain,
        schema: JSON.stringify(schema),
        outputSchema: JSON.stringify(outputSchema),
      };
    });
    const fields = encode({ tools: listed });
    this.#engine = sandbox.engine;
    this.#application = { ...this.#engine, tools: new Map(tools.map((it) => [it.name, it.body])) };
    this.#ready = handleOf(
      call(this.#engine.sandbox, (ready, listener) =>
        native.openDispatcher(ready, fields, listener),
      ),
    );
  }

  /** The catalog, to give to a model. */
  definitions<Definition = Json>(format: Format = "openai"): Promise<Definition[]> {
    return this.define(format, false);
  }

  /** Takes a call as an object or as JSON text, and gives the result to send back. */
  async dispatch<Result = Json>(
    toolCall: object | string,
    options?: DispatchOptions,
  ): Promise<Result> {
    return (await this.answer<Result>(toolCall, undefined, options)).result;
  }

  /** Runs calls concurrently, but those on one session in turn, and answers in order. */
  dispatchAll<Result = Json>(
    toolCalls: Iterable<object | string>,
    options?: DispatchOptions,
  ): Promise<Result[]> {
    return Promise.all(Array.from(toolCalls, (each) => this.dispatch<Result>(each, options)));
  }

  /**
   * The open session that a caller's tool calls know by this name. With `create` it is started if
   * need be, so that it can get files before the model's first call.
   */
  session(name: string, options: { caller?: string; create: true }): Promise<Session>;
  session(name: string, options?: { caller?: string; create?: boolean }): Promise<Session | null>;
  async session(
    name: string,
    options: { caller?: string; create?: boolean } = {},
  ): Promise<Session | null> {
    checkOptions(options, ["caller", "create"]);
    const { caller, create = false } = options;
    const found = await call(this.#ready, (dispatcher, listener) =>
      native.findSession(dispatcher, name, caller, create, listener),
    );
    return found.handle && Session.of(this.#engine, found);
  }

  /** @internal */
  async define<Definition>(format: Format, inConversation: boolean): Promise<Definition[]> {
    const { value } = await call(this.#ready, (dispatcher, listener) =>
      native.definitions(dispatcher, format, inConversation, listener),
    );
    return JSON.parse(value as string);
  }

  /** @internal */
  async answer<Result>(
    toolCall: object | string,
    conversation: string | undefined,
    options: DispatchOptions = {},
  ): Promise<{ result: Result; files: Artifact[] }> {
    checkOptions(options, ["caller", "signal"]);
    const { caller, signal } = options;
    const json = typeof toolCall === "string" ? toolCall : JSON.stringify(toolCall);
    const [calls, outer] = [new Calls(this.#application), within.getStore()];
    const { value } = await call(
      this.#ready,
      (ready, listener) => native.dispatch(ready, json, caller, conversation, outer, listener),
      { signal, hear: (kind, reply) => calls.hear(kind, reply) },
    ).finally(() => calls.end());
    const [text, isUndoneOrWhy, listed] = value as [string, boolean | string, [string, Buffer][]];
    if (typeof isUndoneOrWhy === "string") throw new WardianError(text, isUndoneOrWhy);
    // A call that ended first has changed its session, so its answer must not be lost.
    if (isUndoneOrWhy) signal?.throwIfAborted();
    const files = listed.map(([path, content]) => ({ path, size: content.length, content }));
    return { result: JSON.parse(text), files };
  }
}
