// Parsers of option values, for Commander.
import { InvalidArgumentError } from 'commander';

export function createIntegerParser(min: number, max: number, description: string): (text: string) => number {
  return (text: string): number => {
    if (/^-?\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`It must be ${description}.`);
  };
}

export const parseInteger = createIntegerParser(-999_999_999, 999_999_999, 'an integer');
export const parseCount = createIntegerParser(1, 999_999_999, 'a positive integer');
export const parseLimit = createIntegerParser(1, 1e15 - 1, 'a positive integer');
export const parseLineCount = createIntegerParser(0, 999_999, 'an integer from 0 to 999999');
export const parsePort = createIntegerParser(0, 65_535, 'an integer from 0 to 65535');

export function parseTime(text: string): string {
  if (/^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/.test(text) && !Number.isNaN(Date.parse(text))) return text;
  throw new InvalidArgumentError('It must be an RFC 3339 timestamp, such as 2030-01-31T09:00:00Z.');
}

/** Rejects an empty selector, such as an unset shell variable, which would select everything. */
export function parseSelector(text: string): string {
  if (!/\w/.test(text)) throw new InvalidArgumentError('It must not be empty.');
  return text;
}

export function collectValue(value: string, previous: string[] = []): string[] {
  return [...previous, value];
}

export function collectLabels(text: string, previous: Record<string, string> = {}): Record<string, string> {
  const pairs = text.split(',').map((pair) => pair.split('='));
  if (pairs.some((pair) => pair.length !== 2 || !pair[0])) throw new InvalidArgumentError('It must be KEY=VALUE,...');
  return { ...previous, ...Object.fromEntries(pairs) };
}

export function collectOrigin(text: string, previous: string[]): string[] {
  if (URL.parse(text)?.origin === text) return [...previous, text];
  throw new InvalidArgumentError('It must be an origin without a path, such as https://temporal.example.com.');
}
