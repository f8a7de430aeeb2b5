import { getOwnValue, isRecord } from '../api/json/values.ts';

/** `before` is absent for an added value, and `after` for a removed one. */
export interface Change {
  /** Such as `container.env.MODE.value`. */
  path: string;
  before?: unknown;
  after?: unknown;
}

/** Converts a list of uniquely named items, such as parameters, to a map, so that their order is ignored. */
function toRecord(value: unknown): Record<string, unknown> | undefined {
  if (value === undefined || isRecord(value)) return value ?? {};
  if (!Array.isArray(value) || !value.every((item) => typeof item?.name === 'string')) return undefined;
  const itemsByName = Object.fromEntries(value.map(({ name, ...fields }) => [name, fields]));
  return Object.keys(itemsByName).length === value.length ? itemsByName : undefined;
}

export function diffJson(oldValue: unknown, newValue: unknown, path: string = ''): Change[] {
  if (oldValue === newValue) return [];
  const [oldRecord, newRecord] = [toRecord(oldValue), toRecord(newValue)];
  if (!oldRecord || !newRecord)
    return JSON.stringify(oldValue) === JSON.stringify(newValue) ? [] : [{ path, before: oldValue, after: newValue }];
  const changes = [...new Set([...Object.keys(oldRecord), ...Object.keys(newRecord)])].flatMap((key) =>
    diffJson(getOwnValue(oldRecord, key), getOwnValue(newRecord, key), path ? `${path}.${key}` : key),
  );
  // The presence of an empty object, such as `emptyDir: {}`, is significant.
  const isEmptyObject = isRecord(oldValue ?? newValue) && Object.keys(oldValue ?? newValue ?? {}).length === 0;
  return isEmptyObject && (oldValue === undefined || newValue === undefined)
    ? [{ path, before: oldValue, after: newValue }]
    : changes;
}
