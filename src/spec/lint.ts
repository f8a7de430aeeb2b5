// Checks a set of objects against the schemas, the rules and each other.

import type { ObjectMeta } from '../api/index.ts';
import { ANNOTATION, LABEL } from '../api/labels.ts';
import type { WorkflowBudget } from '../api/limits/budget.ts';
import { ARGO_API_VERSION } from '../api/resources.ts';
import type { Schema } from '../api/schema/fields.ts';
import { cronWorkflow, workflow, workflowEventBinding, workflowTemplate } from '../api/schema/objects.ts';
import { checkFields, decodeObject } from './decode.ts';
import { type Diagnostic, FieldPath, findNearestName } from './diagnostics.ts';
import { getReferenceScope } from './library.ts';
import { ARGO_KINDS } from './manifests.ts';
import { mergeSpec } from './merge-spec.ts';
import { ResourceIndex } from './resource-index.ts';
import { checkObjectAnnotations } from './rules/annotations.ts';
import { checkBudget } from './rules/budget.ts';
import { describeReference } from './rules/calls.ts';
import type { Resource } from './rules/context.ts';
import { checkCronSpec } from './rules/cron.ts';
import { checkExpressions } from './rules/variables.ts';
import { checkObjectName, checkTemplateRefConflict, checkWorkflow, type ValidationTarget } from './rules/workflow.ts';
import { checkSupportedFields } from './unsupported.ts';

type RawObject = Record<string, unknown>;

/** The workflow spec in an object of any kind. */
interface SpecEntry extends Resource, Pick<ValidationTarget, 'purpose' | 'metadata'> {
  object: RawObject;
}

/** The names of a cron workflow's children end in `-` and a ten-digit time. */
export const MAX_CRON_NAME_LENGTH = 52;

function readObject<T>(schema: Schema<T>, object: RawObject, fieldPath: FieldPath): T | undefined {
  checkFields(schema, object, fieldPath);
  return decodeObject(schema, object, fieldPath);
}

function readCronWorkflow(object: RawObject, fieldPath: FieldPath): SpecEntry | undefined {
  const cron = readObject(cronWorkflow, object, fieldPath);
  if (!cron) return undefined;
  checkObjectName(fieldPath, cron.metadata, MAX_CRON_NAME_LENGTH);
  checkCronSpec(fieldPath.join('spec'), cron.spec);
  const { labels, annotations } = cron.spec.workflowMetadata ?? {};
  const metadata: ObjectMeta = {
    namespace: cron.metadata.namespace,
    labels: { ...labels, [LABEL.cronWorkflow]: '', [LABEL.instanceId]: '' },
    annotations: { ...annotations, [ANNOTATION.scheduledTime]: '' },
  };
  const spec = cron.spec.workflowSpec;
  return { object, purpose: 'run', metadata, spec, fieldPath: fieldPath.join('spec', 'workflowSpec') };
}

function readEntry(object: RawObject, fieldPath: FieldPath, resourceIndex: ResourceIndex): SpecEntry | undefined {
  const { kind } = object;
  if (kind === 'CronWorkflow') return readCronWorkflow(object, fieldPath);
  if (kind === 'WorkflowEventBinding') readObject(workflowEventBinding, object, fieldPath);
  else if (kind === 'Workflow' || kind === 'WorkflowTemplate' || kind === 'ClusterWorkflowTemplate') {
    const { metadata, spec } = readObject(kind === 'Workflow' ? workflow : workflowTemplate, object, fieldPath) ?? {};
    if (!metadata || !spec) return undefined;
    checkObjectName(fieldPath, metadata);
    checkObjectAnnotations(fieldPath, kind, metadata);
    const purpose = kind === 'Workflow' ? 'lint' : 'library';
    const entry: SpecEntry = { object, purpose, metadata, spec, fieldPath: fieldPath.join('spec') };
    if (kind !== 'Workflow') resourceIndex.add(fieldPath, metadata, kind === 'ClusterWorkflowTemplate', entry);
    return entry;
  } else if (object.apiVersion === ARGO_API_VERSION) {
    // Argo's other projects share this API group, so only a likely misspelling is reported.
    const name = typeof kind === 'string' ? kind : '';
    if (!name) fieldPath.warn('the object has no kind, so it is not checked');
    else if (findNearestName(name, ARGO_KINDS))
      fieldPath.join('kind').warn(`kind '${name}' is not checked`, { lookup: [name, ARGO_KINDS] });
  }
  return undefined;
}

function checkEntry(entry: SpecEntry, resourceIndex: ResourceIndex, budget: WorkflowBudget | undefined): void {
  const { metadata, fieldPath } = entry;
  const findResource = (scope: string): Resource | undefined => resourceIndex.find(scope, metadata.namespace);
  const listResourceNames = (clusterScope?: boolean): Iterable<string> => resourceIndex.listNames(clusterScope);
  // Argo accepts unsupported fields, so lint only warns. The controller rejects them.
  checkSupportedFields(entry.spec, fieldPath, 'warning');
  checkExpressions(fieldPath, entry.spec);
  checkTemplateRefConflict(fieldPath, entry.spec);
  const reference = entry.spec.workflowTemplateRef;
  const definingResource = reference ? findResource(getReferenceScope(reference)) : entry;
  if (definingResource) {
    const spec = reference ? mergeSpec(definingResource.spec, entry.spec) : entry.spec;
    const target = { ...entry, spec, definingResource, findResource, listResourceNames };
    checkWorkflow(target);
    if (budget) checkBudget(target, budget);
  } else if (reference) {
    const message = `${describeReference(reference)} not found`;
    const names = listResourceNames(reference.clusterScope);
    fieldPath.join('workflowTemplateRef', 'name').error(message, { lookup: [reference.name ?? '', names] });
  }
}

export interface LintDiagnostic extends Diagnostic {
  /** The object being checked, if the diagnostic is in another object that it calls. */
  caller?: RawObject;
}

/**
 * The `root` of each diagnostic is one of `objects`. Objects of kinds other than Argo's are ignored. A caller that
 * will run the objects passes no `budget`: the engine enforces it, and still runs the exit handler.
 */
export function lintObjects(objects: readonly RawObject[], budget?: WorkflowBudget): LintDiagnostic[] {
  const diagnostics: LintDiagnostic[] = [];
  const index = new ResourceIndex();
  const entries = objects.flatMap((object) => readEntry(object, new FieldPath(diagnostics, object), index) ?? []);
  for (const entry of entries) {
    const startIndex = diagnostics.length;
    checkEntry(entry, index, budget);
    for (const diagnostic of diagnostics.slice(startIndex))
      if (diagnostic.root !== entry.object) diagnostic.caller = entry.object;
  }
  return diagnostics;
}
