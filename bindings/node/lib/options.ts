/** A misspelt limit or caller must not pass unnoticed. */
export function checkOptions(options: unknown, known: readonly string[]): void {
  if (typeof options !== "object" || options === null) {
    throw new TypeError(`give the options as an object, such as { ${known[0]} }`);
  }
  for (const name in options) {
    if (!known.includes(name)) throw new TypeError(`${name}: there is no such option`);
  }
}
