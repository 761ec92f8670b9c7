/** The cases of `Sandbox.judge`, and what comes of them. */

import type { Value } from "./decode.js";
import { type Failure, type FailureFields, toFailure } from "./outcome.js";
import type { RunOptions } from "./runner.js";

/** It has `stdin` and `stdout`; or `call` with `result` or `raises`; or `test`. */
export interface Case {
  id?: unknown;
  name?: string;
  stdin?: string | Uint8Array;
  stdout?: string;
  call?: string;
  args?: unknown[];
  kwargs?: object;
  result?: unknown;
  raises?: string;
  /** Python that checks the solution from an instance of its own. */
  test?: string;
  files?: Record<string, string | Uint8Array>;
  limits?: Pick<RunOptions, "timeout" | "fuel" | "memory">;
}

export interface JudgeOptions extends Omit<RunOptions, "resultFormat"> {
  /** Python that runs before the solution, and before each test. */
  prelude?: string;
  /** The name by which tests import the solution, in place of `solution`. */
  module?: string;
  /** Output must be the same text, and not only the same tokens. */
  exact?: boolean;
  /** Output is compared line by line, each by its tokens. */
  byLines?: boolean;
  tolerance?: number;
  tuplesAsLists?: boolean;
  stopAtFirstFailure?: boolean;
}

export interface CaseReport {
  /** `accepted`, `wrong_answer`, or the status of a run that failed. */
  verdict: string;
  status: string;
  exitCode: number | null;
  fuel: number;
  wallUs: number;
  /** For a wrong answer, where it first differs. It shows a part of what was expected. */
  difference: string | null;
  error: Failure | null;
  stdout: string;
  stderr: string;
}

export interface Report {
  id: Value;
  passed: boolean;
  /** In the cases' order, up to the last that ran. */
  cases: CaseReport[];
  warnings: string[];
}

/** @internal */
export const RULES = [
  ...["prelude", "module", "exact", "byLines", "tolerance"],
  ...["tuplesAsLists", "stopAtFirstFailure"],
];

type CaseFields = [
  verdict: string,
  status: string,
  exitCode: number | null,
  fuel: number,
  wallUs: number,
  difference: string | null,
  error: FailureFields | null,
  stdout: string,
  stderr: string,
];

/** @internal */
export function toReport(fields: Value): Report {
  const [id, passed, warnings, cases] = fields as [Value, boolean, string[], CaseFields[]];
  return { id, passed, cases: cases.map(toCaseReport), warnings };
}

function toCaseReport(fields: CaseFields): CaseReport {
  const [verdict, status, exitCode, fuel, wallUs, difference, failure, stdout, stderr] = fields;
  const error = toFailure(failure);
  return { verdict, status, exitCode, fuel, wallUs, difference, error, stdout, stderr };
}
