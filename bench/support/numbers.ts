import { InvalidArgumentError } from 'commander';

export function buildArray<T>(count: number, buildItem: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => buildItem(index));
}

export function computeMedian(values: number[]): number {
  return values.toSorted((left, right) => left - right)[values.length >> 1] ?? Number.NaN;
}

/** Rounds to three significant digits, which exceeds the precision of a repeated measurement. */
export function roundMeasurement(value: number): number {
  return Number(value.toPrecision(3));
}

export function getSecondsSince(startedMs: number): number {
  return roundMeasurement((performance.now() - startedMs) / 1000);
}

export function parsePositiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('expected a positive integer');
  return Number(text);
}
