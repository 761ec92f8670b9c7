/** Reads what `src/to_js.rs` writes. A guest chose it, and may have made it slow to build. */

import { setImmediate } from "node:timers/promises";
import { getHeapStatistics } from "node:v8";
import { WardianError } from "./errors.js";

/** What can leave the sandbox. */
export type Value =
  | null
  | boolean
  | number
  | bigint
  | string
  | Buffer
  | Opaque
  | Value[]
  | Set<Value>
  | Map<Value, Value>
  | { [key: string]: Value };

/** An object that could not leave the sandbox, as its type's name and its `repr`. */
export class Opaque {
  typeName = "";
  repr = "";
}

enum Tag {
  Null,
  Boolean,
  Number,
  BigInt,
  Text,
  Bytes,
  Array,
  Set,
  Object,
  Map,
  Opaque,
}

const HEAD_BYTES = 9;
const SLICE_MS = 4;
const BYTES_BETWEEN_LOOKS = 512;
/** Keys that collide in V8's tables make a set take quadratic time. */
const MOST_MS_FOR_A_MEBIBYTE = 1000;

const YOUNG_GENERATION_BYTES = 48 << 20;

/** A container that is being filled. */
interface Open {
  tag: Tag;
  target: Value;
  /** Keys count as items. */
  left: number;
  key: Value;
}

class Reader {
  readonly #bytes: Buffer;
  readonly #root: Value[] = [];
  readonly #open: Open[] = [{ tag: Tag.Array, target: this.#root, left: 1, key: null }];
  #at = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get value(): Value {
    return this.#root[0] ?? null;
  }

  /** Reads for one slice of time, and says whether it has come to the end. */
  read(): boolean {
    let nextLook = this.#at + BYTES_BETWEEN_LOOKS;
    let end: number | undefined;
    for (let open = this.#open.at(-1); open; open = this.#open.at(-1)) {
      if (open.left === 0) {
        this.#open.pop();
        continue;
      }
      add(open, this.#next());
      if (this.#at > nextLook || open.tag === Tag.Set || open.tag === Tag.Map) {
        nextLook = this.#at + BYTES_BETWEEN_LOOKS;
        end ??= performance.now() + SLICE_MS;
        if (performance.now() > end) return false;
      }
    }
    return true;
  }

  /** A container comes empty, and is filled by the calls that follow. */
  #next(): Value {
    const bytes = this.#bytes;
    const tag = bytes[this.#at] as Tag;
    const number = bytes.readDoubleLE(this.#at + 1);
    this.#at += HEAD_BYTES;
    const start = this.#at;
    if (tag >= Tag.BigInt && tag <= Tag.Bytes) this.#at += number;
    switch (tag) {
      case Tag.Null:
        return null;
      case Tag.Boolean:
        return number !== 0;
      case Tag.Number:
        return number;
      case Tag.BigInt:
        return BigInt(bytes.toString("latin1", start, this.#at));
      case Tag.Text:
        return bytes.toString("utf8", start, this.#at);
      case Tag.Bytes:
        return bytes.subarray(start, this.#at);
      case Tag.Array:
        return this.#begin(tag, [], number);
      case Tag.Set:
        return this.#begin(tag, new Set(), number);
      case Tag.Object:
        return this.#begin(tag, {}, 2 * number);
      case Tag.Map:
        return this.#begin(tag, new Map(), 2 * number);
      case Tag.Opaque:
        return this.#begin(tag, new Opaque(), 2);
    }
  }

  #begin(tag: Tag, target: Value, left: number): Value {
    this.#open.push({ tag, target, left, key: null });
    return target;
  }
}

function add(open: Open, value: Value): void {
  const { tag, target, key } = open;
  open.left -= 1;
  if (tag === Tag.Array) (target as Value[]).push(value);
  else if (tag === Tag.Set) (target as Set<Value>).add(value);
  else if (open.left % 2 === 1) open.key = value;
  else if (tag === Tag.Map) (target as Map<Value, Value>).set(key, value);
  else if (tag === Tag.Opaque) Object.assign(target as Opaque, { typeName: key, repr: value });
  else define(target as Record<string, Value>, key as string, value);
}

function define(target: Record<string, Value>, key: string, value: Value): void {
  // Assigning to `__proto__` would let the guest choose the prototype. For "1023", V8 would make
  // room for 1,024 items, which it does not for a property that has once been read-only.
  if (key in Object.prototype || /^\d/.test(key)) {
    Object.defineProperty(target, key, { value, enumerable: true, configurable: true });
    Object.defineProperty(target, key, { writable: true });
  } else target[key] = value;
}

/** V8 aborts the process when its heap is full, and a value takes many times its bytes there. */
function isHeapNearlyFull(): boolean {
  const { used_heap_size, heap_size_limit } = getHeapStatistics();
  return used_heap_size > 0.7 * (heap_size_limit - YOUNG_GENERATION_BYTES);
}

/** Lets other events run every few milliseconds. */
export async function decode(bytes: Buffer): Promise<Value> {
  const reader = new Reader(bytes);
  let msLeft = MOST_MS_FOR_A_MEBIBYTE * Math.min(1 + bytes.length / 2 ** 20, 30);
  for (let started = performance.now(); !reader.read(); started = performance.now()) {
    msLeft -= performance.now() - started;
    if (msLeft < 0) throw new WardianError("no_value", "the guest's value takes too long to build");
    if (isHeapNearlyFull()) {
      throw new WardianError("no_value", "the guest's value does not fit in Node's heap");
    }
    await setImmediate();
  }
  return reader.value;
}
