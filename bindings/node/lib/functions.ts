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

/** Its arguments come from untrusted code. Keyword arguments come last, as one object. */
// biome-ignore lint/suspicious/noExplicitAny: a function states the types that it checks for.
export type Body = (this: CallContext, ...args: any[]) => unknown;

/** A host function with more to say than a plain one has. */
export interface HostFunction {
  body?: Body;
  /** What a model is told, such as `price(item: str) -> float: The price in euros.` */
  description?: string;
  /** Each call needs a yes from the sandbox's `approve`. */
  changesState?: boolean;
  /** The guest writes `await name(...)`, and calls that it gathers run at once. */
  awaitable?: boolean;
  /** It has no body. A call suspends the session's run until `Session.resume`. */
  external?: boolean;
}

/** A call that waits for approval, with its actual arguments. */
export interface Call extends CallContext {
  name: string;
  args: Value[];
  kwargs: Record<string, Value>;
}

/** What `approve` gives if a person answers later, through `Session.resume`. */
export const DEFER: unique symbol = Symbol("wardian.DEFER");

type Verdict = boolean | typeof DEFER;
export type Approver = (call: Call) => Verdict | PromiseLike<Verdict>;

/** @internal */
export interface Application {
  functions: Map<string, Body | undefined>;
  tools?: Map<string, Body>;
  approve: Approver | undefined;
}

/**
 * In a host function, its own call. A run that it makes must not queue behind the one that waits.
 * @internal
 */
export const within = new AsyncLocalStorage<Handle>();

/** @internal */
export function forTheGuest(error: unknown): [type: string, message: string] {
  if (!(error instanceof Error || types.isNativeError(error))) return ["HostError", String(error)];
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

  hear(kind: EventKind, { value, handle }: Reply): void {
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
    const { name, args, kwargs, signal, caller } = call;
    if (kind === "approval") return this.#approve(call);
    const given = kind === "tool" || Object.keys(kwargs).length > 0 ? [...args, kwargs] : args;
    return (kind === "tool" ? tools : functions)?.get(name)?.apply({ signal, caller }, given);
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

/** @internal */
export function warn(warning: string): void {
  process.emitWarning(warning, "WardianWarning");
}
