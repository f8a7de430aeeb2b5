/** Compares by UTF-16 code unit, which sorts RFC 3339 timestamps chronologically. */
export function compareStrings(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
