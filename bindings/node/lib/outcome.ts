/** What a run did. */

import type { Value } from "./decode.js";

/** Why a run did not reach its end. */
export interface Failure {
  type: string;
  message: string;
  traceback: string;
  /** Where it is in the caller's source. This and `column` count from 1. */
  line: number | null;
  column: number | null;
}

/** A file that a run made or changed. The guest chose its name and its content. */
export interface Artifact {
  path: string;
  size: number;
  content: Buffer;
}

/** A call of a host function that waits for `Session.resume`. The guest chose its arguments. */
export interface Pending {
  id: string;
  kind: "call" | "approval";
  name: string;
  args: Value[];
  kwargs: Record<string, Value>;
}

export interface Usage {
  fuel: number;
  peakMemoryBytes: number;
  wallUs: number;
}

/** The fields are those of the JSON that `wardian batch` prints. */
export interface Outcome {
  id: Value;
  /** Such as `ok`, `exception`, `timeout` or `suspended`. Later releases may add more. */
  status: string;
  /** True for the status `ok` alone, so an early `exit(0)` never looks like passed tests. */
  ok: boolean;
  result: Value;
  resultRepr: string | null;
  stdout: string;
  stderr: string;
  truncated: boolean;
  exitCode: number | null;
  warnings: string[];
  rolledBack: boolean;
  isolation: string;
  error: Failure | null;
  files: Artifact[];
  usage: Usage;
  /** What the call waits for, if the status is `suspended`. */
  pending: Pending[];
}

/** @internal */
export type Arguments = [args: Value[], kwargs: Record<string, Value>];

/** @internal */
export type FailureFields = [string, string, string, number | null, number | null];

type PendingFields = [string, Pending["kind"], string, Arguments];

type OutcomeFields = [
  result: Value,
  id: Value,
  status: string,
  resultRepr: string | null,
  stdout: string,
  stderr: string,
  truncated: boolean,
  exitCode: number | null,
  warnings: string[],
  rolledBack: boolean,
  isolation: string,
  error: FailureFields | null,
  usage: [number, number, number],
  files: [string, Buffer][],
  pending: Value,
];

/** @internal */
export function toFailure(fields: FailureFields | null): Failure | null {
  if (!fields) return null;
  const [type, message, traceback, line, column] = fields;
  return { type, message, traceback, line, column };
}

/** @internal */
export function toPending(all: Value): Pending[] {
  return (all as PendingFields[]).map(([id, kind, name, given]) => {
    // An `Opaque` stands for arguments that are too large.
    const [args, kwargs] = Array.isArray(given) ? given : [[given], {}];
    return { id, kind, name, args, kwargs };
  });
}

/** @internal */
export function toOutcome(fields: Value): Outcome {
  const [result, id, status, resultRepr, stdout, stderr, ...more] = fields as OutcomeFields;
  const [truncated, exitCode, warnings, rolledBack, isolation, error, usage, files, pending] = more;
  return {
    id,
    status,
    ok: status === "ok",
    result,
    resultRepr,
    stdout,
    stderr,
    truncated,
    exitCode,
    warnings,
    rolledBack,
    isolation,
    error: toFailure(error),
    files: files.map(([path, content]) => ({ path, size: content.length, content })),
    usage: { fuel: usage[0], peakMemoryBytes: usage[1], wallUs: usage[2] },
    pending: toPending(pending),
  };
}
