import { getOwnValue } from '../api/json/values.ts';
import { MILLISECOND_NS } from './duration.ts';
import { formatTime, RFC3339 } from './go/time-format.ts';
import { UTC } from './go/zones.ts';

const LAYOUTS: Record<string, string> = {
  Y: '2006',
  y: '06',
  B: 'January',
  b: 'Jan',
  m: '01',
  A: 'Monday',
  a: 'Mon',
  d: '02',
  H: '15',
  I: '03',
  M: '04',
  S: '05',
  L: '.000',
  p: 'PM',
  Z: 'MST',
  z: '-0700',
  RFC3339,
};

/** The valid suffixes of `workflow.creationTimestamp.`. */
export const TIMESTAMP_FORMATS: readonly string[] = [...Object.keys(LAYOUTS), 's'];

/** Formats `unixMs` in UTC. Undefined if `format` is not in `TIMESTAMP_FORMATS`. */
export function formatCreationTime(format: string, unixMs: number): string | undefined {
  if (format === 's') return String(Math.floor(unixMs / 1000));
  const layout = getOwnValue(LAYOUTS, format);
  return layout && formatTime({ unixNs: BigInt(Math.trunc(unixMs)) * MILLISECOND_NS, location: UTC }, layout);
}
