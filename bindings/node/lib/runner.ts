/** What sandboxes and sessions share: the ways to run code. */

import { StringDecoder } from "node:string_decoder";
import { fileURLToPath } from "node:url";
import { call, isAnyRunUnderWay, type Reply } from "./call.js";
import { Opaque, type Value } from "./decode.js";
import { encode } from "./encode.js";
import { SandboxError } from "./errors.js";
import { type Application, Calls, within } from "./functions.js";
import { inlineIfThereIsTime } from "./inline.js";
import { type EventKind, type Handle, type Listener, native } from "./native.js";
import { checkOptions } from "./options.js";
import { type Outcome, toOutcome } from "./outcome.js";

/** Global variables, by name. */
export type Inputs = object;

export interface ResumeOptions {
  /** Stops the guest, rolls its session back, and rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
  /** Hears output as it is written, and is not waited for. If it fails, so does the call. */
  onOutput?: (stream: "stdout" | "stderr", text: string) => unknown;
  /** A label for the outcome and the audit record. */
  id?: unknown;
  /** Who is asking, for the audit record and for host functions. */
  caller?: string | undefined;
}

export interface EvalOptions extends ResumeOptions {
  /** By name: a string or bytes as the content, or the `file:` URL of a file to copy. */
  files?: Record<string, string | Uint8Array | URL>;
  /** By name: a file or folder below the policy's `mount_roots`, read-only. */
  mounts?: Record<string, string | URL>;
  stdin?: string | Uint8Array;
  args?: string[];
  seed?: number | bigint;
  /** Stops the guest's clock at this time. */
  clock?: Date;
  /** Milliseconds, or text such as `"2s"`. This, `fuel` and `memory` can only tighten a limit. */
  timeout?: number | string;
  fuel?: number | bigint;
  /** Bytes, or text such as `"64MiB"`. */
  memory?: number | string;
  /** `plain` gives only what JSON has, and `none` leaves the result in the sandbox. */
  resultFormat?: "exact" | "plain" | "none";
}

export interface RunOptions extends EvalOptions {
  inputs?: Inputs | undefined;
}

const RUN_OPTIONS = [
  ...["inputs", "signal", "onOutput", "id", "caller", "files", "mounts"],
  ...native.optionNames(),
];

/** @internal */
export interface Engine extends Application {
  sandbox: Promise<Handle>;
  isAudited: boolean;
}

/** @internal */
export function toPath<T>(given: T | URL): T | string {
  return given instanceof URL ? fileURLToPath(given) : given;
}

/** @internal */
export function resultOf(outcome: Outcome): Value {
  // There are no warnings to return, so a summary must not pass for the value.
  const { ok, truncated, warnings, result } = outcome;
  if (ok && !(truncated && warnings.length > 0 && result instanceof Opaque)) return result;
  throw new SandboxError(outcome);
}

export abstract class Runner {
  /** @internal */
  readonly engine: Engine;
  /**
   * The sandbox, once a call may start.
   * @internal
   */
  protected turn: Promise<Handle>;
  readonly #session: Handle | undefined;

  /** @internal */
  constructor(engine: Engine, session?: Handle) {
    this.engine = engine;
    this.turn = engine.sandbox;
    this.#session = session;
  }

  /** Gives the code's result, or rejects with a `SandboxError`. */
  async eval(code: string, inputs?: Inputs, options?: EvalOptions): Promise<Value> {
    return resultOf(await this.start({ code }, { inputs, ...options }));
  }

  /** Gives what the code did, whatever that was. */
  run(code: string, options: RunOptions = {}): Promise<Outcome> {
    return this.start({ code }, options);
  }

  /** Runs a bash command: in process if the policy has `unix`, and else in its microVM. */
  shell(command: string, options: RunOptions = {}): Promise<Outcome> {
    return this.start({ command }, options);
  }

  /** @internal */
  async start(work: object, options: RunOptions, compiled?: Handle): Promise<Outcome> {
    const outcome = toOutcome(await this.send(work, options, [], compiled));
    // A call that ended first has changed its session, so its outcome must not be lost.
    if (outcome.status === "cancelled") options.signal?.throwIfAborted();
    return outcome;
  }

  /**
   * `moreOptions` are those of a judge or a map.
   * @internal
   */
  async send(
    work: object,
    options: RunOptions,
    moreOptions: string[],
    compiled?: Handle,
  ): Promise<Value> {
    checkOptions(options, moreOptions.length ? [...RUN_OPTIONS, ...moreOptions] : RUN_OPTIONS);
    const { signal, onOutput, files, mounts, ...plain } = options;
    const places = (files || mounts) && withPaths(files, mounts);
    const fields = encode({
      ...plain,
      ...places,
      ...work,
      ...(onOutput && { relaysOutput: true }),
    });
    const calls = new Calls(this.engine);
    const relay = onOutput && relayTo(onOutput);
    const hear = (kind: EventKind, reply: Reply) =>
      kind === "output" ? relay?.(reply.value) : calls.hear(kind, reply);
    const outer = within.getStore();
    // Any of these may wait for a disk, or has events that must come before the outcome.
    const needsThread = this.#session || this.engine.isAudited || places || onOutput;
    const begin = (sandbox: Handle, listener: Listener) => {
      const run = (isInline: boolean) =>
        native.run(sandbox, this.#session, compiled, fields, outer, isInline, listener);
      return needsThread || isAnyRunUnderWay() ? run(false) : inlineIfThereIsTime(run);
    };
    try {
      return (await call(this.turn, begin, { signal, hear })).value;
    } finally {
      calls.end();
    }
  }
}

function withPaths(files: RunOptions["files"], mounts: RunOptions["mounts"]): object {
  const all = Object.entries(files ?? {});
  const paths = (pairs: typeof all) => new Map(pairs.map(([name, it]) => [name, toPath(it)]));
  return {
    files: new Map(all.filter(([, source]) => !(source instanceof URL))),
    hostFiles: paths(all.filter(([, source]) => source instanceof URL)),
    mounts: paths(Object.entries(mounts ?? {})),
  };
}

function relayTo(
  listener: NonNullable<RunOptions["onOutput"]>,
): (chunks: Value) => Promise<unknown> {
  const decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  return (chunks) => {
    const heard = [];
    for (const [isStdout, bytes] of chunks as [boolean, Buffer][]) {
      const stream = isStdout ? "stdout" : "stderr";
      const text = decoders[stream].write(bytes);
      if (text) heard.push((async () => listener(stream, text))());
    }
    return Promise.all(heard);
  };
}
