/** Sessions, and the answers to a suspended call. */

import { fileURLToPath } from "node:url";
import { call, type Reply } from "./call.js";
import { forTheGuest, isError, within } from "./functions.js";
import { type FileTask, type Handle, type Listener, native, type SessionAction } from "./native.js";
import { type Outcome, type Pending, toPending } from "./outcome.js";
import { type Engine, type ResumeOptions, Runner } from "./runner.js";

/** A file of a session. The guest may have chosen its name. */
export interface FileInfo {
  path: string;
  size: number;
}

/** A session's memory and files at one moment, for `Session.restore`. */
export class Checkpoint {
  readonly #handle: Handle;

  private constructor(handle: Handle) {
    this.#handle = handle;
  }

  /** @internal */
  static of({ handle }: Reply): Checkpoint {
    return new Checkpoint(handle as Handle);
  }

  /** @internal */
  get handle(): Handle {
    return this.#handle;
  }
}

/**
 * Variables, imports and files that last from one call to the next.
 *
 * Calls run in the order in which they were made. One that hits a limit, crashes or is aborted is
 * rolled back, files included. The other methods act on what the calls that have ended have left.
 */
export class Session extends Runner {
  /** Names the session in audit records. */
  readonly id: string;
  readonly #handle: Handle;

  private constructor(engine: Engine, { value, handle }: Reply) {
    super(engine, handle as Handle);
    this.id = value as string;
    this.#handle = handle as Handle;
  }

  /** @internal */
  static of(engine: Engine, opened: Reply): Session {
    return new Session(engine, opened);
  }

  get closed(): boolean {
    return !native.isOpen(this.#handle);
  }

  /** Takes text or bytes, or a `file:` URL to copy in constant memory. No code runs. */
  async writeFile(name: string, content: string | Uint8Array | URL): Promise<void> {
    if (content instanceof URL) {
      await this.#onFile({ action: "write", name, hostPath: fileURLToPath(content) });
    } else {
      await this.#onFile({ action: "write", name }, Buffer.from(content));
    }
  }

  async readFile(name: string): Promise<Buffer> {
    return (await this.#onFile({ action: "read", name })).value as Buffer;
  }

  /** Copies a file to a path of the host, in constant memory. */
  async exportFile(name: string, target: string | URL): Promise<void> {
    const hostPath = target instanceof URL ? fileURLToPath(target) : target;
    await this.#onFile({ action: "read", name, hostPath });
  }

  /** The files in a folder and below it, by path. */
  async listFiles(folder = "."): Promise<FileInfo[]> {
    const { value } = await this.#onFile({ action: "list", name: folder });
    return (value as [string, number][]).map(([path, size]) => ({ path, size }));
  }

  async removeFile(name: string): Promise<void> {
    await this.#onFile({ action: "remove", name });
  }

  async checkpoint(): Promise<Checkpoint> {
    return Checkpoint.of(await this.#act("checkpoint"));
  }

  async restore(checkpoint: Checkpoint): Promise<void> {
    await this.#inTurn((_, listener) => native.restore(this.#handle, checkpoint.handle, listener));
  }

  /** An independent copy, with other random numbers unless they were seeded. */
  async fork(): Promise<Session> {
    return new Session(this.engine, await this.#act("fork"));
  }

  /** For `Sandbox.load`, in any later release. Without the guest, it needs the option `state`. */
  async save({ includeGuest = true } = {}): Promise<Buffer> {
    return (await this.#act(includeGuest ? "save" : "saveWithoutGuest")).value as Buffer;
  }

  /** What its suspended call waits for, if it has one. */
  async pending(): Promise<Pending[]> {
    return toPending((await this.#act("pending")).value);
  }

  /**
   * Lets the suspended call go on as far as it can. By each pending call's id, give a value, an
   * `Error` to raise there, or for an approval `true` or `false`.
   */
  async resume(answers: Record<string, unknown>, options: ResumeOptions = {}): Promise<Outcome> {
    const listed = Object.entries(answers).map(([id, value]) =>
      isError(value) ? { id, error: forTheGuest(value) } : { id, value },
    );
    return this.start({ answers: listed }, options);
  }

  /** Undoes the suspended call, and says whether there was one. */
  async cancel(): Promise<boolean> {
    return (await this.#act("cancel")).value as boolean;
  }

  async close(): Promise<void> {
    await this.#act("close");
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #onFile(task: FileTask, content?: Uint8Array): Promise<Reply> {
    const outer = within.getStore();
    return this.#inTurn((_, listener) =>
      native.actOnFile(this.#handle, task, content, outer, listener),
    );
  }

  #act(action: SessionAction): Promise<Reply> {
    return this.#inTurn((sandbox, listener) =>
      native.actOnSession(sandbox, this.#handle, action, listener),
    );
  }

  /** Whatever is asked of the session later starts when this has ended. */
  #inTurn(start: (sandbox: Handle, listener: Listener) => undefined): Promise<Reply> {
    const reply = call(this.turn, start);
    const sandbox = () => this.engine.sandbox;
    this.turn = reply.then(sandbox, sandbox);
    return reply;
  }
}
