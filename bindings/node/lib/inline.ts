/**
 * When a guest may have its first slice, of about 0.5 ms, on JavaScript's own thread.
 *
 * Waking another thread and being woken by it costs more than a whole short run.
 */

/** In all, before the event loop has a turn. */
const MOST_MS = 2;
/** A guest can make a slice slower. After one, this many times as long passes without any. */
const PAUSE_FACTOR = 50;

/** The first call reads the interpreter from the disk. */
let spentMs = Number.POSITIVE_INFINITY;
let pausedUntil = 0;

/** A call that ends on another thread is heard of in a new turn of the event loop. */
export function noteTurn(): void {
  spentMs = 0;
}

/** `start` is told whether it may. */
export function inlineIfThereIsTime<T>(start: (isInline: boolean) => T): T {
  const before = performance.now();
  if (spentMs >= MOST_MS || before < pausedUntil) return start(false);
  const started = start(true);
  const took = performance.now() - before;
  spentMs += took;
  if (took > MOST_MS) pausedUntil = before + PAUSE_FACTOR * took;
  return started;
}
