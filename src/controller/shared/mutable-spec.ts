import type { Workflow } from '../../api/index.ts';
import type { MutableSpecFields } from '../../engine/index.ts';
import { parseRerunRequests } from '../../rerun/annotations.ts';

/** The object may be malformed, so each field's type is checked. */
export function getMutableSpecFields(workflow: Workflow): MutableSpecFields {
  const { metadata, spec } = workflow;
  const toInteger = (value: unknown): number | undefined => (Number.isInteger(value) ? (value as number) : undefined);
  return {
    suspend: spec?.suspend === true,
    // A finalizer retains a deleted workflow's object, and therefore its pods, until it has completed.
    shutdown: metadata.deletionTimestamp ? 'Terminate' : (spec?.shutdown ?? undefined),
    activeDeadlineSeconds: toInteger(spec?.activeDeadlineSeconds),
    parallelism: toInteger(spec?.parallelism),
    repairs: parseRerunRequests(workflow),
  };
}
