/** Host functions: the application's code that a guest may call. */

import { AsyncLocalStorage } from "node:async_hooks";
import { types } from "node:util";
import type { Reply } from "./call.js";
import type { Value } from "./decode.js";
import { encode } from "./encode.js";
import { type Asking, type EventKind, type Handle, native } from "./native.js";
import type { Arguments } from "./outcome.js";

/** A host function's `this`. */
export interface CallContext {
  /** Aborts when nobody waits for the answer any more, as at the run's deadline. */
  signal: AbortSignal;
  caller: string | null;
}

/** Its arguments come from untrusted code. Check them. */
// biome-ignore lint/suspicious/noExplicitAny: a function states the types that it checks for.
export type Body = (this: CallContext, ...args: any[]) => unknown;

/** A host function with more to say than a plain one has. */
export interface HostFunction {
  body?: Body;
  /** The names of its arguments, in order. Only with these may the guest use keywords. */
  parameters?: string[];
  /** What a model is told, such as `price(item: str) -> float: The price in euros.` */
  description?: string;
  /** Each call needs a yes from the sandbox's `approve`. */
  changesState?: boolean;
  /** The guest writes `await name(...)`, and calls that it gathers run at once. */
  awaitable?: boolean;
  /** It has no body. A call suspends the session's run until `Session.resume`. */
  external?: boolean;
}

/** A call that waits for approval. Keywords that name `parameters` are among the `args`. */
export interface Call extends CallContext {
  name: string;
  args: Value[];
  kwargs: Record<string, Value>;
}

class Deferral {
  declare private readonly isDeferral: true;
}

/** What `approve` gives if a person answers later, through `Session.resume`. */
export const DEFER: Deferral = new Deferral();

type Verdict = boolean | Deferral;
export type Approver = (call: Call) => Verdict | PromiseLike<Verdict>;

/** @internal */
export interface Application {
  functions: Map<string, HostFunction>;
  tools?: Map<string, Body>;
  approve: Approver | undefined;
}

/**
 * In a host function, its own call. A run that it makes must not queue behind the one that waits.
 * @internal
 */
export const within = new AsyncLocalStorage<Handle>();

/**
 * Also of another realm, as under a test runner.
 * @internal
 */
export function isError(value: unknown): value is Error {
  return value instanceof Error || types.isNativeError(value);
}

/** @internal */
export function forTheGuest(error: unknown): [type: string, message: string] {
  if (!isError(error)) return ["HostError", String(error)];
  const renamed: Record<string, string> = { Error: "HostError", RangeError: "ValueError" };
  // Half of a pair would make the whole answer unreadable.
  const message = Buffer.from(String(error.message)).toString();
  return [renamed[error.name] ?? String(error.name), message];
}

/**
 * Serves one run's calls.
 * @internal
 */
export class Calls {
  readonly #application: Application;
  readonly #open = new Map<number, [question: Handle, AbortController]>();

  constructor(application: Application) {
    this.#application = application;
  }

  hear(kind: EventKind, { value, handle }: Reply): undefined {
    if (kind === "abandoned") {
      this.#open.get(value as number)?.[1].abort();
      this.#open.delete(value as number);
    } else if (handle && native.isAwaited(handle)) {
      const [number, name, caller, [args, kwargs]] = value as [number, string, string, Arguments];
      const controller = new AbortController();
      this.#open.set(number, [handle, controller]);
      const call = { name, args, kwargs, caller, signal: controller.signal };
      within
        .run(handle, () => this.#answer(kind as Asking, call))
        .then((answer) => native.answer(handle, encode({ value: answer })))
        .catch((error) => native.answer(handle, encode({ error: forTheGuest(error) })))
        .catch(() => native.answer(handle, encode({ error: ["HostError", "the function failed"] })))
        .finally(() => this.#open.delete(number));
    }
  }

  /** Aborts the functions that the run has left behind. */
  end(): void {
    for (const [, controller] of this.#open.values()) controller.abort();
  }

  async #answer(kind: Asking, call: Call): Promise<unknown> {
    const { functions, tools } = this.#application;
    const { name, kwargs, signal, caller } = call;
    if (kind === "tool") return tools?.get(name)?.call({ signal, caller }, kwargs);
    const { body, parameters = [] } = functions.get(name) ?? {};
    const args = inOrder(call, parameters);
    if (kind === "approval") {
      // So that an argument has one place, however the guest gave it.
      const isBound = body && args && !tools?.has(name);
      return this.#approve(isBound ? { ...call, args, kwargs: {} } : call);
    }
    if (args) return body?.apply({ signal, caller }, args);
    throw new TypeError(
      parameters.length > 0
        ? `${name}() takes each of these once, and no other keyword: ${parameters.join(", ")}`
        : `${name}() takes no keyword arguments`,
    );
  }

  /** Null defers it. */
  async #approve(call: Call): Promise<boolean | null> {
    try {
      const verdict = await this.#application.approve?.(call);
      return verdict === DEFER ? null : verdict === true;
    } catch (error) {
      warn(`the approval of ${call.name} threw, which counts as a no: ${error}`);
      return false;
    }
  }
}

/** Puts each keyword in its place, unless one has none. An argument left out is undefined. */
function inOrder({ args, kwargs }: Call, parameters: string[]): Value[] | undefined {
  const all = [...args];
  for (const [keyword, value] of Object.entries(kwargs)) {
    const place = parameters.indexOf(keyword);
    if (place < args.length) return undefined;
    all[place] = value;
  }
  return [...all];
}

/** @internal */
export function warn(warning: string): void {
  process.emitWarning(warning, "WardianWarning");
}
