import { pino } from 'pino';

export const silentLog = pino({ enabled: false });

/** Returns a logger, and the array to which its lines are appended. */
export function createRecordingLog() {
  const lines: Record<string, unknown>[] = [];
  return { lines, log: pino({}, { write: (line: string) => void lines.push(JSON.parse(line)) }) };
}
