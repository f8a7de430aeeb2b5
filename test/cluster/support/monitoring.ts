// The queries of the shipped dashboard and alert rules.
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { load } from 'js-yaml';
import { CHART_DIRECTORY } from '../../../scripts/manifests.ts';

export const ALERTS_FILE = path.join(CHART_DIRECTORY, 'files/alerts.yaml');

const { panels } = JSON.parse(readFileSync(path.join(CHART_DIRECTORY, 'files/dashboard.json'), 'utf8'));
export const alertRules = load(readFileSync(ALERTS_FILE, 'utf8')).groups.flatMap(({ rules }) => rules);
export const queries: string[] = [...alertRules, ...panels.flatMap(({ targets }) => targets)].map(({ expr }) => expr);

/** Returns each metric in `query`, with the labels that it selects or groups by, except `job` and `instance`. */
export function listReferencedMetrics(query: string): { name: string; labels: string[] }[] {
  const groupings = [...query.matchAll(/by \((.*?)\)/g)].flatMap(([, names]) => names.split(', '));
  return [...query.matchAll(/(\w+)\{(.*?)\}/g)].map(([, name, selector]) => ({
    name,
    labels: [...groupings, ...selector.match(/\w+(?==)/g)].filter((label) => !['job', 'instance'].includes(label)),
  }));
}
