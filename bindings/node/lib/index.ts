/** Runs untrusted Python in a fresh WebAssembly instance, inside your process. */

export { Opaque, type Value } from "./decode.js";
export { Dispatcher, type DispatchOptions, type Format, type Tool } from "./dispatcher.js";
export { SandboxError, WardianError } from "./errors.js";
export {
  type Approver,
  type Call,
  type CallContext,
  DEFER,
  type HostFunction,
} from "./functions.js";
export type { Case, CaseReport, JudgeOptions, Report } from "./judge.js";
export type { Artifact, Failure, Outcome, Pending, Usage } from "./outcome.js";
export type { EvalOptions, Inputs, ResumeOptions, RunOptions } from "./runner.js";
export {
  type Compiled,
  type MapOptions,
  Sandbox,
  type SandboxOptions,
  type Upstream,
} from "./sandbox.js";
export { Checkpoint, type FileInfo, Session } from "./session.js";
