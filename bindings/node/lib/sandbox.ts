/** Sandboxes and compiled code. */

import { call, handleOf } from "./call.js";
import type { Value } from "./decode.js";
import { encode } from "./encode.js";
import { SandboxError } from "./errors.js";
import { type Approver, type Body, type HostFunction, warn, within } from "./functions.js";
import { type Case, type JudgeOptions, type Report, RULES, toReport } from "./judge.js";
import { type Handle, native } from "./native.js";
import { type Outcome, toOutcome } from "./outcome.js";
import {
  type Engine,
  type EvalOptions,
  type Inputs,
  Runner,
  type RunOptions,
  resultOf,
  toPath,
} from "./runner.js";
import { Session } from "./session.js";

/** MCP servers whose tools the code may call. A call needs approval, unless it is allowed here. */
export interface Upstream {
  /** A file in the usual `mcpServers` form, or what it would hold. */
  servers: string | URL | object;
  /** Patterns such as `crm.find_*`. */
  allow?: string[];
  /** The servers whose tools are allowed if they are marked as read-only. */
  trustReadOnly?: string[];
}

export interface SandboxOptions {
  /** A shipped policy's name, or a file. */
  policy?: string | URL;
  /** Milliseconds, or text such as `"2s"`. This and the next three replace the policy's limits. */
  timeout?: number | string;
  fuel?: number | bigint;
  /** Bytes, or text such as `"64MiB"`. */
  memory?: number | string;
  output?: number | string;
  /** The only way out of the sandbox. They may be sync or async. */
  functions?: Record<string, Body | HostFunction>;
  /** Decides each call of a function that changes state. Without it, all are refused. */
  approve?: Approver;
  /** A file that gets a record of every run. */
  audit?: string | URL;
  /** How many runs may be under way at once, from 1 to 256. The default is 64. */
  concurrency?: number;
  warmMicrovms?: number;
  /** Where a `Dispatcher`'s sessions outlive the process, and the guests of saved ones are kept. */
  state?: string | URL;
  upstream?: Upstream;
}

export interface MapOptions extends Omit<RunOptions, "resultFormat"> {
  /** A row that fails gives its `SandboxError`. Otherwise the first rejects the map. */
  returnErrors?: boolean;
}

/** Code from `Sandbox.compile`. Each call still gets a fresh instance. */
export interface Compiled {
  /** As `Sandbox.eval`. */
  (inputs?: Inputs, options?: EvalOptions): Promise<Value>;
  run(options?: RunOptions): Promise<Outcome>;
  /** As `Sandbox.map`. */
  map(rows: Iterable<Inputs>, options?: MapOptions): Promise<(Value | SandboxError)[]>;
  /** The names that it reads, and that neither Python nor the sandbox defines. */
  readonly freeNames: string[];
}

/** Runs code under one policy, each time in a fresh instance. */
export class Sandbox extends Runner {
  /** Returns at once. If the sandbox cannot be made, `ready` and every call reject with why. */
  constructor(options: SandboxOptions = {}) {
    super(open(options));
  }

  /** For an application that wants to fail at its start, and not at its first call. */
  async ready(): Promise<this> {
    await this.engine.sandbox;
    return this;
  }

  /** Parses and checks code once, or rejects with a `SandboxError`. */
  async compile(code: string): Promise<Compiled> {
    const [source, outer] = [encode({ code }), within.getStore()];
    const { value, handle } = await call(this.engine.sandbox, (sandbox, listener) =>
      native.compile(sandbox, source, outer, listener),
    );
    if (!handle) throw new SandboxError(toOutcome(value));
    const run = (options: RunOptions = {}) => this.start({}, options, handle);
    const evaluate = async (inputs?: Inputs, options?: EvalOptions) =>
      resultOf(await run({ inputs, ...options }));
    const map: Compiled["map"] = (rows, options = {}) => this.#map({}, rows, options, handle);
    return Object.assign(evaluate, { run, map, freeNames: value as string[] });
  }

  /** Gives the code's result for each row. Each has its own variables and limits, but they share modules. */
  map(code: string, rows: Iterable<Inputs>, options: MapOptions = {}) {
    return this.#map({ code }, rows, options);
  }

  async #map(work: object, rows: Iterable<Inputs>, options: MapOptions, compiled?: Handle) {
    const sent = this.send({ ...work, rows: [...rows] }, options, ["returnErrors"], compiled);
    const [results, failed] = (await sent) as [(Value | SandboxError)[], [number, Value][]];
    for (const [place, fields] of failed) {
      const outcome = toOutcome(fields);
      if (outcome.status === "cancelled") options.signal?.throwIfAborted();
      if (!options.returnErrors) throw new SandboxError(outcome);
      results[place] = new SandboxError(outcome);
    }
    return results;
  }

  /** Runs a solution for each case in a fresh instance, which never learns what is expected. */
  async judge(code: string, cases: Iterable<Case>, options: JudgeOptions = {}): Promise<Report> {
    const report = toReport(await this.send({ code, cases: [...cases] }, options, RULES));
    if (report.cases.at(-1)?.status === "cancelled") options.signal?.throwIfAborted();
    return report;
  }

  /** Starts a session. Close it, or declare it with `await using`. */
  session(): Promise<Session> {
    return this.#openSession();
  }

  /** Opens a saved session as a new one, with this sandbox's policy and functions. */
  async load(saved: Uint8Array): Promise<Session> {
    if (!ArrayBuffer.isView(saved)) throw new TypeError("give the bytes of a saved session");
    return this.#openSession(saved);
  }

  async #openSession(saved?: Uint8Array): Promise<Session> {
    const opened = await call(this.engine.sandbox, (sandbox, listener) =>
      native.openSession(sandbox, saved, listener),
    );
    return Session.of(this.engine, opened);
  }
}

function open(options: SandboxOptions): Engine {
  if (typeof options !== "object") throw new TypeError('give options, such as { policy: "data" }');
  const { functions = {}, approve, policy, audit, state, upstream, ...plain } = options;
  const all = Object.entries(functions).map(([name, given]) => asFunction(name, given));
  const fields = encode({
    ...plain,
    policy: toPath(policy),
    audit: toPath(audit),
    state: toPath(state),
    upstream: upstream && withServers(upstream),
    functions: all.map(({ body, parameters, ...listed }) => listed),
    hasApprover: approve !== undefined,
  });
  const opened = call(Promise.resolve(), (_, listener) =>
    native.openSandbox(fields, warn, listener),
  );
  const named = new Map(all.map((each) => [each.name, each]));
  return { sandbox: handleOf(opened), functions: named, approve, isAudited: audit !== undefined };
}

function asFunction(name: string, given: Body | HostFunction): HostFunction & { name: string } {
  const entry: HostFunction = typeof given === "function" ? { body: given } : { ...given };
  if (entry.external ? entry.body : typeof entry.body !== "function") {
    throw new TypeError(`the function ${name} must either have a body or be external`);
  }
  return { description: `${name}(${entry.parameters?.join(", ") ?? "..."})`, ...entry, name };
}

function withServers({ servers, ...grants }: Upstream): object {
  const given = toPath(servers);
  return typeof given === "string"
    ? { ...grants, file: given }
    : { ...grants, json: JSON.stringify(given) };
}
