import { getOwnValue, isRecord, setOwnValue } from './values.ts';

/** Applies a JSON merge patch (RFC 7386). Neither argument is mutated; the result shares their unchanged parts. */
export function applyMergePatch<T>(target: T, patch: unknown): T {
  if (!isRecord(patch)) return patch as T;
  const result: Record<string, unknown> = isRecord(target) ? { ...target } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) setOwnValue(result, key, applyMergePatch(getOwnValue(result, key), value));
  }
  return result as T;
}

/** Returns the patch from `source` to `target`, or undefined if they are equal. `null` counts as absent. */
export function createMergePatch(source: object, target: object): Record<string, unknown> | undefined {
  const [oldFields, newFields] = [source, target] as Record<string, unknown>[];
  let patch: Record<string, unknown> | undefined;
  for (const key of new Set([...Object.keys(source), ...Object.keys(target)])) {
    const oldValue = getOwnValue(oldFields, key) ?? null;
    const value = getOwnValue(newFields, key) ?? null;
    if (oldValue === value) continue;
    const change = isRecord(oldValue) && isRecord(value) ? createMergePatch(oldValue, value) : value;
    if (change === undefined || (Array.isArray(value) && JSON.stringify(oldValue) === JSON.stringify(value))) continue;
    patch ??= {};
    setOwnValue(patch, key, change);
  }
  return patch;
}
