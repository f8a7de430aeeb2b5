import { expect, test } from 'vitest';
import { formatGoDuration, parseArgoDurationMs, parseGoDurationMs } from '../../src/expr/duration.ts';
import { toGoJson } from '../../src/expr/go-json.ts';
import { formatSequence } from '../../src/expr/sequence.ts';
import { formatCreationTime } from '../../src/expr/strftime.ts';

test.each([
  ['0s', 0],
  ['1.5µs', 0.0015],
  ['250ms', 250],
  ['-1m30.5s', -90_500],
  ['100h0m0s', 360_000_000],
])('%s is %d ms', (text, durationMs) => {
  expect(parseGoDurationMs(text)).toBe(durationMs);
  expect(formatGoDuration(durationMs)).toBe(text);
});

test.each([
  ['', 'invalid duration'],
  ['5', 'missing unit'],
  ['1d', 'unknown unit "d"'],
  ['3000000h', 'invalid duration'],
])('rejects the Go duration %j', (text, message) => {
  expect(() => parseGoDurationMs(text)).toThrow(message);
});

test("Argo's durations may be bare seconds", () => {
  expect(['20', '.5m'].map(parseArgoDurationMs)).toEqual([20_000, 30_000]);
  expect(() => parseArgoDurationMs('1.5')).toThrow('unable to parse 1.5 as a duration');
});

test('formats JSON as Go does', () => {
  const value = JSON.parse('{"😀":1e21,"～":-0,"10":"<\\u2028&","9":[null,0.5],"__proto__":true}');
  expect(toGoJson(value)).toBe('{"10":"\\u003c\\u2028\\u0026","9":[null,0.5],"__proto__":true,"～":-0,"😀":1e+21}');
});

test.each([
  ['user-%03d', -5, 'user--05'],
  ['%-4d|', 7, '7   |'],
  ['%#X %%', 255, '0XFF %'],
  ['%c', 97, 'a'],
  ['%[1]d-%[1]b', 2, '2-10'],
  ['%s', 1, '%!s(int=1)'],
  ['%d %d', 1, '1 %!d(MISSING)'],
  ['plain', 1, 'plain%!(EXTRA int=1)'],
])('the format %s writes %d as %s', (format, value, expected) => {
  expect(formatSequence(format, value)).toBe(expected);
});

test('timestamps are written in UTC', () => {
  const formats = ['Y', 'b', 'd', 'A', 'I', 'p', 'L', 'z', 's', 'RFC3339', 'Q'];
  expect(formats.map((format) => formatCreationTime(format, 1_700_000_000_250)).join(' ')).toBe(
    '2023 Nov 14 Tuesday 10 PM .250 +0000 1700000000 2023-11-14T22:13:20Z ',
  );
});
