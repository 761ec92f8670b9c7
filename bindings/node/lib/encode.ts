/** Writes the application's values for `src/from_js.rs`. */

import { types } from "node:util";

const MAX_DEPTH = 128;

export type Encoded = [json: string, buffers: Uint8Array[]];

/** It copies, so that what the application changes later does not count. */
export function encode(fields: object): Encoded {
  const buffers: Uint8Array[] = [];
  const members = Object.entries(fields).map(
    ([name, value]) => `${JSON.stringify(name)}:${write(value, buffers, 0)}`,
  );
  return [`{${members.join()}}`, buffers];
}

function tagged(kind: string, content: string | number): string {
  return `{"$":"${kind}","v":${content}}`;
}

function write(value: unknown, buffers: Uint8Array[], depth: number): string {
  if (value === null || value === undefined) return "null";
  switch (typeof value) {
    case "string":
      return JSON.stringify(value);
    case "boolean":
    case "bigint":
      return String(value);
    case "number":
      return writeNumber(value);
    case "object":
      if (depth >= MAX_DEPTH) {
        throw new TypeError(`a value nests over ${MAX_DEPTH} deep, or holds itself`);
      }
      return writeObject(value, buffers, (inner) => write(inner, buffers, depth + 1));
    default:
      throw cannotEnter(typeof value);
  }
}

/** A whole number is an `int`, as long as it is exact. */
function writeNumber(number: number): string {
  if (!Number.isFinite(number)) return tagged("float", `"${number}"`);
  if (Object.is(number, -0)) return "-0.0";
  return Number.isSafeInteger(number) ? String(number) : number.toExponential();
}

function writeObject(value: object, buffers: Uint8Array[], inner: (of: unknown) => string): string {
  const list = (items: Iterable<unknown>) => `[${Array.from(items, inner).join()}]`;
  const map = (pairs: Iterable<unknown[]>) => tagged("map", list([...pairs].flat(1)));
  if (Array.isArray(value)) return list(value);
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  const hasJson = "toJSON" in value && typeof value.toJSON === "function";
  if (kind === "Object" && !hasJson) {
    const pairs = Object.entries(value);
    if (Object.hasOwn(value, "$")) return map(pairs);
    return `{${pairs.map(([key, item]) => `${JSON.stringify(key)}:${inner(item)}`).join()}}`;
  }
  if (types.isUint8Array(value) || types.isArrayBuffer(value)) {
    const copy = types.isUint8Array(value) ? new Uint8Array(value) : new Uint8Array(value.slice(0));
    return tagged("bytes", buffers.push(copy) - 1);
  }
  if (types.isTypedArray(value)) return list(value);
  if (types.isMap(value)) return map(value);
  if (types.isSet(value)) return tagged("set", list(value));
  if (types.isDate(value)) return tagged("date", list(partsOf(value)));
  if (hasJson) return inner((value as { toJSON(): unknown }).toJSON());
  throw cannotEnter(kind);
}

function partsOf(date: Date): number[] {
  const year = date.getUTCFullYear();
  if (!(year >= 1 && year <= 9999)) throw new TypeError(`Python has no date for ${date}`);
  const day = [year, date.getUTCMonth() + 1, date.getUTCDate()];
  const time = [date.getUTCHours(), date.getUTCMinutes(), date.getUTCSeconds()];
  return [...day, ...time, date.getUTCMilliseconds()];
}

function cannotEnter(kind: string): TypeError {
  return new TypeError(
    `the type ${kind} cannot enter the sandbox; give numbers, strings, bytes, dates, ` +
      "or arrays, sets, maps and objects of them",
  );
}
