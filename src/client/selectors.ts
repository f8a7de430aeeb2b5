// Selects workflows and nodes with the semantics of `argo`'s flags.
import { UserError } from '../api/errors.ts';
import type { NodeStatus, Workflow } from '../api/index.ts';
import { LABEL } from '../api/labels.ts';
import { parseGoDurationMs } from '../expr/duration.ts';
import type { ListedWorkflow, Target } from './target.ts';

const DAY_MS = 86_400_000;
/** Matches up to the next unescaped comma. */
const TERM_PATTERN = /(?:\\.|[^,])+/gs;
const COMPARISON_PATTERN = /^\s*([^=!\s]+)\s*(!=|==?)(.*)$/s;
const INPUT_FIELD_PATTERN = /^inputs\.parameters\.(.+)\.value$/;

type FieldGetter<T> = (object: T) => string | undefined;

const NODE_FIELDS = new Map<string, FieldGetter<NodeStatus>>([
  ['id', (node) => node.id],
  ['name', (node) => node.name],
  ['displayName', (node) => node.displayName],
  ['phase', (node) => node.phase],
  ['templateName', (node) => node.templateRef?.template ?? node.templateName],
  ['templateRef.name', (node) => node.templateRef?.name],
  ['templateRef.template', (node) => node.templateRef?.template],
]);

const WORKFLOW_FIELDS = new Map<string, FieldGetter<Workflow>>([
  ['metadata.name', ({ metadata }) => metadata.name],
  ['metadata.namespace', ({ metadata }) => metadata.namespace],
]);

export interface WorkflowFilter {
  allNamespaces?: boolean;
  selector?: string;
  fieldSelector?: string;
  prefix?: string;
  status?: string[];
  completed?: boolean;
  running?: boolean;
  resubmitted?: boolean;
  /** A duration: selects workflows that completed longer ago. */
  older?: string;
  /** A duration: selects workflows that were created more recently. */
  since?: string;
}

/** Rejects an unknown field, because a misspelled one would match everything with `!=`. */
function compileFieldSelector<T>(
  selector: string,
  findGetter: (key: string) => FieldGetter<T> | undefined,
  fieldNames: string[],
): (object: T) => boolean {
  const predicates = (selector.match(TERM_PATTERN) ?? []).map((term) => {
    const [, key, operator, escapedValue = ''] = COMPARISON_PATTERN.exec(term) ?? [];
    if (!key) throw new UserError(`invalid field selector "${term}": expected FIELD=VALUE or FIELD!=VALUE`);
    const getField = findGetter(key);
    if (!getField) throw new UserError(`cannot select by "${key}": supported fields are ${fieldNames.join(', ')}`);
    const value = escapedValue.replace(/\\([\\,=])/g, '$1');
    return (object: T): boolean => ((getField(object) ?? '') === value) === (operator !== '!=');
  });
  return (object: T): boolean => predicates.every((isMatch) => isMatch(object));
}

/** `selector` is the value of `--node-field-selector`. */
export function compileNodeSelector(selector: string = ''): (node: NodeStatus) => boolean {
  function findGetter(key: string): FieldGetter<NodeStatus> | undefined {
    const parameterName = INPUT_FIELD_PATTERN.exec(key)?.[1];
    if (parameterName === undefined) return NODE_FIELDS.get(key);
    return ({ inputs }): string | undefined => inputs?.parameters?.find(({ name }) => name === parameterName)?.value;
  }
  return compileFieldSelector(selector, findGetter, [...NODE_FIELDS.keys(), 'inputs.parameters.NAME.value']);
}

/** Returns epoch milliseconds. `duration` is a Go duration or a number of days, such as `7d`. */
export function subtractFromNow(duration: string): number {
  const days = /^(\d+)d$/.exec(duration)?.[1];
  try {
    if (/^\d/.test(duration)) return Date.now() - (days ? Number(days) * DAY_MS : parseGoDurationMs(duration));
  } catch {
    // Go's error message does not mention days.
  }
  throw new UserError(`"${duration}" is not a duration, such as 30s, 10m, 1h30m or 7d`);
}

function buildLabelSelector({ selector, completed, running, resubmitted }: WorkflowFilter): string {
  const completion = [completed && `${LABEL.completed}=true`, running && `${LABEL.completed}!=true`];
  return [selector, ...completion, resubmitted && LABEL.resubmittedFrom].filter(Boolean).join(',');
}

/** Returns the workflows that satisfy every field of `filter`, newest first. */
export async function selectWorkflows(target: Target, filter: WorkflowFilter): Promise<ListedWorkflow[]> {
  const { allNamespaces, fieldSelector = '', prefix = '', status: phases, older, since } = filter;
  const hasFields = compileFieldSelector(fieldSelector, (key) => WORKFLOW_FIELDS.get(key), [...WORKFLOW_FIELDS.keys()]);
  const finishedBeforeMs = older === undefined ? undefined : subtractFromNow(older);
  const createdAfterMs = since === undefined ? undefined : subtractFromNow(since);
  function isSelected(workflow: Workflow): boolean {
    const { metadata, status } = workflow;
    return (
      hasFields(workflow) &&
      (metadata.name ?? '').startsWith(prefix) &&
      (phases === undefined || phases.includes(status?.phase || 'Pending')) &&
      (finishedBeforeMs === undefined || Date.parse(status?.finishedAt ?? '') < finishedBeforeMs) &&
      (createdAfterMs === undefined || Date.parse(metadata.creationTimestamp ?? '') > createdAfterMs)
    );
  }
  const entries = await target.listWorkflows({ allNamespaces, labelSelector: buildLabelSelector(filter) });
  return entries.filter(({ workflow }) => isSelected(workflow));
}
