// The records of a status log, one JSON line each. Applying a sequence of records twice has the same result as once.
import { hash } from 'node:crypto';
import { estimateJsonLength } from '../../../api/json/size.ts';

/** Nodes are keyed by ID and stored without `children`. Global outputs are keyed by name. */
export type Table = 'nodes' | 'parameters' | 'artifacts';

type LogRecord =
  /** A `null` value deletes the row. */
  | [kind: 'row', table: Table, key: string, value: object | null]
  /** Keeps the first `prefixLength` children and appends `addedIds`, so a large loop's list is not rewritten. */
  | [kind: 'children', nodeId: string, prefixLength: number, addedIds: string[]]
  /** A long string, stored once however many rows contain it. It precedes the first of them. */
  | [kind: 'string', stringId: string, text: string];

const REFERENCE_KEY = '$string';
const MIN_SHARED_LENGTH = 1024;

export function computeDigest(text: string): string {
  return hash('sha256', text, 'buffer').toString('base64url', 0, 15);
}

/** Replaces each long string by a reference, and passes the line that defines it to `onString`. */
export function formatRecord(record: LogRecord, onString: (stringId: string, line: string) => void): string {
  if (estimateJsonLength(record) < MIN_SHARED_LENGTH) return JSON.stringify(record);
  return JSON.stringify(record, (_, value: unknown) => {
    if (typeof value !== 'string' || value.length < MIN_SHARED_LENGTH) return value;
    const json = JSON.stringify(value);
    const stringId = computeDigest(json);
    onString(stringId, `["string","${stringId}",${json}]`);
    return { [REFERENCE_KEY]: stringId };
  });
}

export function parseRecord(line: string, strings: ReadonlyMap<string, string>): LogRecord {
  if (!line.includes(`{"${REFERENCE_KEY}":`)) return JSON.parse(line);
  return JSON.parse(line, (_, value) => strings.get(value?.[REFERENCE_KEY]) ?? value);
}
