import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

/** Runs a module in a Node of its own, which must end by itself, and gives what it printed. */
export async function inOwnProcess(source, ...flags) {
  const arguments_ = [...flags, "--expose-gc", "--input-type=module", "--eval", source];
  const options = { cwd: import.meta.dirname, timeout: 120_000 };
  return (await promisify(execFile)(process.execPath, arguments_, options)).stdout.trim();
}

export function scratchFolder(test) {
  const folder = mkdtempSync(join(tmpdir(), "wardian-test-"));
  test.after(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** A promise, and the function that resolves it. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return [opened, open];
}

export const FOREVER = "while True: pass";
export const UNLIMITED = { fuel: 2n ** 50n, timeout: "100s" };
