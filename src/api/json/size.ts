/** Reading a global is slow in Temporal's sandbox. */
const { isArray } = Array;

/** The length of `value` as JSON, ignoring escapes. Unlike JSON.stringify, it copies no string. */
export function estimateJsonLength(value: unknown): number {
  if (typeof value === 'string') return value.length + 2;
  if (typeof value !== 'object' || value === null) return value === undefined ? 0 : `${value}`.length;
  let length = 1;
  if (isArray(value)) for (const item of value) length += estimateJsonLength(item) + 1;
  else {
    for (const key in value) {
      const fieldLength = estimateJsonLength((value as Record<string, unknown>)[key]);
      if (fieldLength > 0) length += key.length + fieldLength + 4;
    }
  }
  return length;
}
