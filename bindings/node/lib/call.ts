/** One call of the native part, from its start to its last event. */

import { AsyncResource } from "node:async_hooks";
import { decode, type Value } from "./decode.js";
import { WardianError } from "./errors.js";
import { noteTurn } from "./inline.js";
import { type EventKind, type Handle, type Listener, native } from "./native.js";

export interface Reply {
  value: Value;
  handle: Handle | null;
}

export interface Hooks {
  signal?: AbortSignal | undefined;
  /** Hears each event but the last. If it throws or rejects, the call is stopped and fails with that. */
  hear?: (kind: EventKind, reply: Reply) => Promise<unknown> | undefined;
}

/** Collecting one of these would stop its run. */
const stoppers = new Set<Handle>();

export function isAnyRunUnderWay(): boolean {
  return stoppers.size > 0;
}

/** Calls that wait for the same `ready` start in the order in which they were made. */
export function call<T>(
  ready: Promise<T>,
  start: (ready: T, listener: Listener) => Handle | Buffer | undefined,
  { signal, hear }: Hooks = {},
): Promise<Reply> {
  let stopper: Handle | undefined;
  let failure: { cause: unknown } | undefined;
  let onAbort = () => {};

  const ended = new Promise<Reply>((resolve, reject) => {
    const fail = (cause: unknown) => {
      failure ??= { cause };
      if (stopper) native.stop(stopper);
    };
    const take = async (kind: EventKind, bytes: Buffer, handle: Handle | null) => {
      const isLast = kind === "done" || kind === "failed";
      try {
        const value = await decode(bytes);
        if (kind === "failed") throw new WardianError(...(value as [string, string]));
        if (failure) throw failure.cause;
        if (isLast) resolve({ value, handle });
        else hear?.(kind, { value, handle })?.catch(fail);
      } catch (cause) {
        if (isLast) reject(failure ? failure.cause : cause);
        else fail(cause);
      }
    };
    // From Node 24 on, an event would otherwise have none of the caller's async context.
    const context = new AsyncResource("wardian");
    let taken = Promise.resolve();
    const listener: Listener = (kind, bytes, handle) => {
      noteTurn();
      taken = context.runInAsyncScope(() => taken.then(() => take(kind, bytes, handle)));
    };
    const begin = (given: T) => {
      signal?.throwIfAborted();
      try {
        const started = start(given, listener);
        if (Buffer.isBuffer(started)) take("done", started, null);
        else stopper = started;
      } catch (error) {
        reject(asTypeError(error));
      }
      if (stopper) stoppers.add(stopper);
    };
    // Once it has started, it ends only when the guest has stopped and its session is rolled back.
    onAbort = () => (stopper ? native.stop(stopper) : reject(signal?.reason));
    signal?.throwIfAborted();
    signal?.addEventListener("abort", onAbort);
    ready.then(begin).catch(reject);
  });
  return ended.finally(() => {
    signal?.removeEventListener("abort", onAbort);
    if (stopper) stoppers.delete(stopper);
  });
}

/** For a handle that every later call waits for, and so reports the failure of. */
export function handleOf(reply: Promise<Reply>): Promise<Handle> {
  const handle = reply.then(({ handle }) => handle as Handle);
  handle.catch(() => {});
  return handle;
}

function asTypeError(error: unknown): unknown {
  const { code, message } = error as { code?: string; message: string };
  return code === "InvalidArg" || code?.endsWith("Expected") ? new TypeError(message) : error;
}
