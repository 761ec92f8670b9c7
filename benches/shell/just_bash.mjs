// Answers each line, which names a command and a file, with its output and its seconds in a fresh shell.
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { createInterface } from "node:readline";
import { Bash } from "just-bash";

const LIMITS = `CommandCount LoopIterations AwkIterations SedIterations WorkUnits LiveBytes InputBytes
  FileSystemBytes StringLength ArrayElements OutputSize ExecutionTimeMs`;
const executionLimits = Object.fromEntries(LIMITS.split(/\s+/).map((name) => [`max${name}`, 2 ** 31 - 1]));

for await (const line of createInterface({ input: process.stdin })) {
  const { command, file } = JSON.parse(line);
  const files = { [`/work/${basename(file)}`]: readFileSync(file) };
  const started = performance.now();
  const shell = new Bash({ files, cwd: "/work", python: command.includes("python"), executionLimits });
  const { stdout } = await shell.exec(command).catch(() => ({ stdout: "" }));
  console.log(JSON.stringify([stdout, (performance.now() - started) / 1000]));
}
