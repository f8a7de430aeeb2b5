// The controller's `templateReferencing` setting: workflows may only run templates that an administrator wrote.
import type { WorkflowSpec } from '../api/index.ts';
import { isRecord } from '../api/json/values.ts';

/** An allowlist: any other field, including a future one, could override the template's settings. */
const OVERRIDABLE_FIELDS = new Set([
  'workflowTemplateRef',
  'arguments',
  'entrypoint',
  'suspend',
  'shutdown',
  'priority',
  'activeDeadlineSeconds',
  'ttlStrategy',
  'podGC',
  'volumeClaimGC',
  'archiveLogs',
  'workflowMetadata',
  'metrics',
  'artifactGC',
  'artifactGC.strategy',
  'artifactGC.forceFinalizerRemoval',
]);

export function findRestrictionError(spec: WorkflowSpec): string | undefined {
  if (!spec.workflowTemplateRef) {
    return 'workflows must use workflowTemplateRef to be executed when the controller is in reference mode';
  }
  const gcEntries = Object.entries(spec.artifactGC ?? {}).map(([key, value]) => [`artifactGC.${key}`, value] as const);
  const setFields = [...Object.entries(spec), ...gcEntries].flatMap(([field, value]) => (value === '' ? [] : field));
  const fields = setFields.filter((field) => !OVERRIDABLE_FIELDS.has(field)).sort();
  if (fields.length === 0) return undefined;
  return `fields [${fields.join(' ')}] are not permitted when using workflowTemplateRef with templateReferencing restriction`;
}

/** Sorts keys and omits empty values, which Go's clients add whenever they write a spec back. */
function canonicalizeValue(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map(canonicalizeValue) : undefined;
  if (!isRecord(value)) return value === '' ? undefined : value;
  const keys = Object.keys(value).sort();
  const entries = keys.map((key) => [key, canonicalizeValue(value[key])]).filter(([, field]) => field !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

export function isSameSpec(left: WorkflowSpec, right: WorkflowSpec): boolean {
  return JSON.stringify(canonicalizeValue(left)) === JSON.stringify(canonicalizeValue(right));
}
