import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { findLastScheduledMs, mergeSchedules, parseSchedule, type Schedule } from '../../src/expr/cron/schedule.ts';

function listScheduledTimes(getNextMs: Schedule, startTime: string, count: number): string[] {
  let timeMs = Date.parse(startTime);
  return Array.from({ length: count }, () => {
    timeMs = getNextMs(timeMs);
    return new Date(timeMs).toISOString().slice(0, 16);
  });
}

// 2026-01-01 is a Thursday.
test.each([
  ['* * * * *', ['2026-01-01T00:01', '2026-01-01T00:02']],
  ['10/25 1-2 * * *', ['2026-01-01T01:10', '2026-01-01T01:35', '2026-01-01T02:10']],
  ['0 0 3 * fri', ['2026-01-02T00:00', '2026-01-03T00:00', '2026-01-09T00:00']],
  ['0 0 ? * MON-tue', ['2026-01-05T00:00', '2026-01-06T00:00', '2026-01-12T00:00']],
  ['0 0 */10 * 5', ['2026-01-02T00:00', '2026-01-09T00:00', '2026-01-11T00:00']],
  ['0 0 */1 * 5', ['2026-01-02T00:00', '2026-01-09T00:00']],
  ['0 12 29 Feb *', ['2028-02-29T12:00', '2032-02-29T12:00']],
  [' 5,7  0 31 * * ', ['2026-01-31T00:05', '2026-01-31T00:07', '2026-03-31T00:05']],
  ['@weekly', ['2026-01-04T00:00', '2026-01-11T00:00']],
  ['@yearly', ['2027-01-01T00:00']],
  ['CRON_TZ=Asia/Kathmandu @daily', ['2026-01-01T18:15']],
])('%s', (text, expected) => {
  expect(listScheduledTimes(parseSchedule(text), '2026-01-01T00:00Z', expected.length)).toEqual(expected);
});

test.each([
  ['59 1 * * *', '2020-03-08T00:00Z', ['2020-03-08T09:59', '2020-03-09T08:59']],
  ['0 2 * * *', '2020-03-08T00:00Z', ['2020-03-09T09:00', '2020-03-10T09:00']],
  ['59 1 * * *', '2020-11-01T00:00Z', ['2020-11-01T08:59', '2020-11-01T09:59', '2020-11-02T09:59']],
  ['0 2 * * *', '2020-11-01T00:00Z', ['2020-11-01T10:00', '2020-11-02T10:00']],
  ['30 1 1 11 *', '2020-01-01T00:00Z', ['2020-11-01T08:30', '2020-11-01T09:30', '2021-11-01T08:30']],
])('%s in Los Angeles from %s follows skipped and repeated wall-clock times', (text, startTime, expected) => {
  expect(listScheduledTimes(parseSchedule(text, 'America/Los_Angeles'), startTime, expected.length)).toEqual(expected);
});

test('matches a scan of every quarter hour around unusual offset changes', async () => {
  const offsetChanges = [
    ['Australia/Lord_Howe', '2026-04-04'],
    ['Australia/Lord_Howe', '2026-10-03'],
    ['America/Santiago', '2026-04-04'],
    ['America/Santiago', '2026-09-05'],
    ['Pacific/Apia', '2011-12-29'],
  ] as const;
  const times = fc.tuple(fc.constantFrom(0, 15, 30, 45), fc.constantFrom(0, 1, 2, 3, 23));
  await fc.assert(
    fc.property(fc.constantFrom(...offsetChanges), times, ([timeZone, day], [minute, hour]) => {
      const formatter = new Intl.DateTimeFormat('en-GB', { timeZone, timeStyle: 'short' });
      const expectedTime = [hour, minute].map((part) => String(part).padStart(2, '0')).join(':');
      const expected = Array.from({ length: 3 * 96 }, (_, index) => Date.parse(day) + (index + 1) * 900_000)
        .filter((timeMs) => formatter.format(timeMs) === expectedTime)
        .map((timeMs) => new Date(timeMs).toISOString().slice(0, 16));
      expect(listScheduledTimes(parseSchedule(`${minute} ${hour} * * *`, timeZone), day, expected.length)).toEqual(
        expected,
      );
    }),
    { seed: 1, numRuns: 60 },
  );
});

test('@every counts whole seconds from its origin', () => {
  expect(parseSchedule('@every 1m30.9s', '', 7000)(7000)).toBe(97_000);
  expect(parseSchedule('@every 1ms', '', 7000)(9500)).toBe(10_000);
});

test('a nonexistent date has no scheduled time', () => {
  expect(parseSchedule('0 0 30 2 *', 'Europe/Paris')(0)).toBe(Infinity);
});

test('merges coinciding times, and finds the last scheduled time in a range of years', () => {
  const getNextMs = mergeSchedules([parseSchedule('*/2 * * * *'), parseSchedule('*/3 * * * *')]);
  expect(listScheduledTimes(getNextMs, '2026-01-01T00:03Z', 3)).toEqual([
    '2026-01-01T00:04',
    '2026-01-01T00:06',
    '2026-01-01T00:08',
  ]);
  expect(findLastScheduledMs(getNextMs, 0, Date.parse('2026-01-01T00:07:59Z'))).toBe(Date.parse('2026-01-01T00:06Z'));
  expect(findLastScheduledMs(getNextMs, 0, 119_999)).toBeUndefined();
});

test.each([
  ['* * * *', 'expected exactly 5 fields, found 4'],
  ['0 * * * * *', 'expected exactly 5 fields, found 6'],
  ['* * * * 7', 'end of range (7) above maximum (6)'],
  ['* * 0 * *', 'below minimum (1)'],
  ['5-1 * * * *', 'beyond end of range'],
  ['*/0 * * * *', 'positive number'],
  ['* * L * *', 'failed to parse int from L'],
  ['@often', 'unrecognized descriptor'],
  ['@every day', 'invalid duration'],
  ['TZ=Mars/Olympus * * * * *', 'unknown time zone Mars/Olympus'],
])('rejects %s', (text, message) => {
  expect(() => parseSchedule(text)).toThrow(message);
});
