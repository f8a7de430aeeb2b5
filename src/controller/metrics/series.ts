import type { Histogram } from '@opentelemetry/sdk-metrics';
import type { MetricsConfig } from '../../api/config.ts';
import { getOwnValue } from '../../api/json/values.ts';
import type { Labels } from './definitions.ts';

export type Modifier = NonNullable<MetricsConfig['modifiers']>[string];

/** A metric whose series are stored outside the SDK, because the SDK cannot delete a series. */
export interface MetricFamily {
  name: string;
  help: string;
  kind: 'counter' | 'gauge' | 'histogram';
  points: { attributes: Labels; value: number | Histogram }[];
}

export function getModifier({ modifiers }: MetricsConfig = {}, name: string): Modifier {
  return getOwnValue(modifiers, name) ?? {};
}

export function filterLabels(labels: Labels, { disabledAttributes }: Modifier): Labels {
  if (!disabledAttributes) return labels;
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !disabledAttributes.includes(key)));
}

/** Prometheus treats an empty label as a missing one. */
export function buildSeriesKey(labels: Labels): string {
  const entries = Object.entries(labels).filter(([, value]) => value !== '');
  return JSON.stringify(entries.sort(([left], [right]) => (left < right ? -1 : 1)));
}

export function normalizeBuckets(buckets: number[]): number[] {
  return [...new Set(buckets.filter(Number.isFinite))].sort((left, right) => left - right);
}
