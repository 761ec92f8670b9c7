import type { Outcome } from "./outcome.js";

/** The host could not do what was asked. What the code does is an outcome, not this. */
export class WardianError extends Error {
  override name = "WardianError";
  /** Such as `config` or `session_expired`. Later releases may add kinds. */
  readonly kind: string;

  constructor(kind: string, message: string) {
    super(message);
    this.kind = kind;
  }
}

/** Code that was asked for a value did not give one. */
export class SandboxError extends WardianError {
  override name = "SandboxError";
  /** What it did. */
  readonly outcome: Outcome;

  constructor(outcome: Outcome) {
    super("no_value", explain(outcome));
    this.outcome = outcome;
  }
}

function explain({ error, pending, ok, warnings, exitCode }: Outcome): string {
  if (error) return `${error.type}: ${error.message}`;
  if (pending[0]) return `the call is suspended, and waits for ${pending[0].name}()`;
  return (ok && warnings.at(-1)) || `the code exited with ${exitCode}`;
}
