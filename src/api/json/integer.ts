/** Returns true if `text` has the syntax of Go's `Atoi`, at any magnitude. */
export function isIntegerText(text: string): boolean {
  return /^[+-]?\d+$/.test(text);
}
