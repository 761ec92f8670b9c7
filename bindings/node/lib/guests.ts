/** Finds the packages of the optional guests. */

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";

const GUESTS = ["wardian-analysis", "wardian-science", "wardian-unix"];

/** Those that are installed, and the packages that have their further pieces and compiled code. */
export function foldersOfGuests(): string[] {
  const guests = manifestsOf(GUESTS, import.meta.url);
  const pieces = guests.flatMap((manifest) => {
    const { dependencies, optionalDependencies } = JSON.parse(readFileSync(manifest, "utf8"));
    return manifestsOf(Object.keys({ ...dependencies, ...optionalDependencies }), manifest);
  });
  return [...guests, ...pieces].map((manifest) => dirname(manifest));
}

function manifestsOf(packages: string[], from: string): string[] {
  const { resolve } = createRequire(from);
  return packages.flatMap((name) => {
    try {
      return [resolve(`${name}/package.json`)];
    } catch {
      return [];
    }
  });
}
