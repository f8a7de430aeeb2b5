// A workflow's effective spec: its spec, merged over its WorkflowTemplate's and the `workflowDefaults` at its start.
import * as z from 'zod/mini';
import type { Workflow, WorkflowSpec } from '../api/index.ts';
import { INHERITED_SPEC_ANNOTATION } from '../api/labels.ts';
import { defineStruct, makeOptional } from '../api/schema/fields.ts';
import { workflowSpec } from '../api/schema/spec.ts';
import { memoizeByText } from '../expr/memoize.ts';
import { decodeObject } from './decode.ts';
import { FieldPath } from './diagnostics.ts';
import { mergeSpec } from './merge-spec.ts';

/** The fields that a client can remove from a running workflow. */
const LIMIT_FIELDS = ['activeDeadlineSeconds', 'parallelism'] as const;
type LimitField = (typeof LIMIT_FIELDS)[number];

/** The record that admission writes to INHERITED_SPEC_ANNOTATION. */
interface InheritedSpec {
  /** `workflowDefaults.spec`. Absent with `workflowTemplateRef`, whose stored spec includes it. */
  defaults?: WorkflowSpec;
  /** The inherited limits that the workflow overrode in `status.storedWorkflowTemplateSpec`; null if unset. */
  overriddenLimits?: Partial<Record<LimitField, number | null>>;
}

const inheritedSpecSchema = defineStruct({ defaults: makeOptional(workflowSpec) });
const overriddenLimitsSchema = z.optional(z.partialRecord(z.enum(LIMIT_FIELDS), z.nullable(z.int())));

/** Clients can edit the annotation, so a malformed one counts as absent. */
const parseInheritedSpec = memoizeByText((json: string): InheritedSpec => {
  try {
    const record = JSON.parse(json);
    const defaults = decodeObject(inheritedSpecSchema, record, new FieldPath([], record))?.defaults;
    return { defaults, overriddenLimits: overriddenLimitsSchema.parse(record.overriddenLimits) };
  } catch {
    return {};
  }
});

/** The annotation starts with the workflow's UID, because a resubmit copies annotations but is a new workflow. */
function readInheritedSpec({ metadata }: Workflow): InheritedSpec {
  const text = metadata.annotations?.[INHERITED_SPEC_ANNOTATION];
  const prefix = `${metadata.uid} `;
  return text?.startsWith(prefix) ? parseInheritedSpec(text.slice(prefix.length)) : {};
}

/** The value of INHERITED_SPEC_ANNOTATION for a `workflow` whose own spec is merged over `baseSpec`. */
export function formatInheritedSpec({ metadata, spec }: Workflow, baseSpec: WorkflowSpec = {}): string {
  const overriddenFields = LIMIT_FIELDS.filter((field) => spec[field] !== undefined);
  const record: InheritedSpec = spec.workflowTemplateRef
    ? { overriddenLimits: Object.fromEntries(overriddenFields.map((field) => [field, baseSpec[field] ?? null])) }
    : { defaults: baseSpec };
  return `${metadata.uid} ${JSON.stringify(record)}`;
}

export function hasRecordedDefaults(workflow: Workflow): boolean {
  return (workflow.status?.storedWorkflowTemplateSpec ?? readInheritedSpec(workflow).defaults) !== undefined;
}

/** Clients suspend, resume and stop a workflow through its own spec, so it inherits neither field from a template. */
export function omitControlFields({ suspend: _suspend, shutdown: _shutdown, ...spec }: WorkflowSpec): WorkflowSpec {
  return spec;
}

/** Returns the inherited spec. `currentDefaults` applies only if `workflow` has no record of earlier defaults. */
export function getBaseSpec(workflow: Workflow, currentDefaults?: WorkflowSpec): WorkflowSpec | undefined {
  const { defaults = currentDefaults, overriddenLimits = {} } = readInheritedSpec(workflow);
  const storedSpec = workflow.status?.storedWorkflowTemplateSpec;
  if (!storedSpec) return defaults;
  const baseSpec = omitControlFields(storedSpec);
  for (const field of LIMIT_FIELDS)
    if (field in overriddenLimits) baseSpec[field] = overriddenLimits[field] ?? undefined;
  return baseSpec;
}

/** For a workflow that has been admitted. A `workflowTemplateRef` is not fetched. */
export function getEffectiveSpec(workflow: Workflow, currentDefaults?: WorkflowSpec): WorkflowSpec {
  return mergeSpec(getBaseSpec(workflow, currentDefaults), workflow.spec ?? {});
}

/** Returns one `field` of the effective spec. It reads no other field, so those may be malformed. */
export function getEffectiveField<Field extends keyof WorkflowSpec>(
  workflow: Workflow,
  field: Field,
  currentDefaults?: WorkflowSpec,
): WorkflowSpec[Field] {
  const baseSpec = getBaseSpec(workflow, currentDefaults);
  return mergeSpec({ [field]: baseSpec?.[field] }, { [field]: workflow.spec?.[field] ?? undefined })[field];
}
