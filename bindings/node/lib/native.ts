/** Loads the native part, whose functions are in `../src/`. */

import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import type { Encoded } from "./encode.js";
import { WardianError } from "./errors.js";
import { foldersOfGuests } from "./guests.js";

/** Something of the library's. It is freed when JavaScript lets go of it. */
export type Handle = { readonly handle: unique symbol };
export type Asking = "function" | "tool" | "approval";
export type EventKind = "done" | "failed" | "output" | "abandoned" | Asking;
export type Listener = (kind: EventKind, bytes: Buffer, handle: Handle | null) => void;
export type SessionAction =
  "checkpoint" | "fork" | "save" | "saveWithoutGuest" | "cancel" | "close" | "pending";
export type FileTask = {
  action: "write" | "read" | "list" | "remove";
  name: string;
  hostPath?: string;
};
type Maybe<T> = T | undefined;

interface Native {
  registerPackage(folder: string, library: string): void;
  optionNames(): string[];
  openSandbox(options: Encoded, warn: (warning: string) => void, listener: Listener): undefined;
  /** Gives what stops the run, or its outcome if it has ended already. */
  run(
    sandbox: Handle,
    session: Maybe<Handle>,
    compiled: Maybe<Handle>,
    work: Encoded,
    within: Maybe<Handle>,
    startsHere: boolean,
    listener: Listener,
  ): Handle | Buffer;
  stop(stopper: Handle): void;
  compile(sandbox: Handle, source: Encoded, within: Maybe<Handle>, listener: Listener): undefined;
  isAwaited(question: Handle): boolean;
  answer(question: Handle, answer: Encoded): void;
  openSession(sandbox: Handle, saved: Maybe<Uint8Array>, listener: Listener): undefined;
  isOpen(session: Handle): boolean;
  restore(session: Handle, checkpoint: Handle, listener: Listener): undefined;
  actOnSession(sandbox: Handle, session: Handle, act: SessionAction, listener: Listener): undefined;
  actOnFile(
    session: Handle,
    task: FileTask,
    content: Maybe<Uint8Array>,
    within: Maybe<Handle>,
    listener: Listener,
  ): undefined;
  openDispatcher(sandbox: Handle, options: Encoded, listener: Listener): undefined;
  definitions(of: Handle, format: string, inConversation: boolean, listener: Listener): undefined;
  findSession(
    of: Handle,
    name: string,
    caller: Maybe<string>,
    create: boolean,
    listener: Listener,
  ): undefined;
  dispatch(
    dispatcher: Handle,
    call: string,
    caller: Maybe<string>,
    conversation: Maybe<string>,
    within: Maybe<Handle>,
    listener: Listener,
  ): Handle;
}

function load(): Native {
  const platform = `${process.platform}-${process.arch}`;
  const library = fileURLToPath(new URL(`../native/${platform}/wardian.node`, import.meta.url));
  if (!existsSync(library)) {
    throw new WardianError("config", `this package of Wardian has no build for ${platform}`);
  }
  const loaded: Native = createRequire(import.meta.url)(library);
  for (const folder of [dirname(library), ...foldersOfGuests()]) {
    loaded.registerPackage(folder, library);
  }
  return loaded;
}

export const native = load();
