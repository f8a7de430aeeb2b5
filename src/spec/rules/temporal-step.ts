// Rules for templates with `plugin.temporal`.
import type { Template } from '../../api/index.ts';
import { type TemporalStep, temporalStep } from '../../api/schema/temporal-step.ts';
import { parseArgoDurationMs } from '../../expr/duration.ts';
import { checkFields, decodeObject } from '../decode.ts';
import { type FieldPath, getParseError } from '../diagnostics.ts';
import { isDynamic } from '../substitute.ts';

const CALLEE_FIELDS = ['workflow', 'activity', 'nexus'] as const;

function checkCallee(fieldPath: FieldPath, step: TemporalStep): void {
  const [kind, ...extraKinds] = CALLEE_FIELDS.filter((field) => step[field]);
  if (!kind) return fieldPath.error(`one of ${CALLEE_FIELDS.join(', ')} is required`);
  for (const extraKind of extraKinds) fieldPath.join(extraKind).error(`specify only one of ${kind} and ${extraKind}`);
  const { nexus, taskQueue, args = [], workflowId, heartbeatTimeout } = step;
  if (workflowId && kind !== 'workflow') fieldPath.join('workflowId').error('workflowId is only valid with workflow');
  if (heartbeatTimeout) {
    const parseError = !isDynamic(heartbeatTimeout) && getParseError(() => parseArgoDurationMs(heartbeatTimeout));
    const message = kind === 'activity' ? parseError : 'heartbeatTimeout is only valid with activity';
    if (message) fieldPath.join('heartbeatTimeout').error(message);
  }
  if (!nexus) return taskQueue ? undefined : fieldPath.error(`taskQueue is required with ${kind}`);
  for (const [field, value] of Object.entries(nexus)) if (!value) fieldPath.join('nexus').error(`${field} is required`);
  if (taskQueue) fieldPath.join('taskQueue').warn('taskQueue has no effect: the Nexus endpoint determines it');
  if (args.length > 1) fieldPath.join('args').error(`a Nexus operation takes one argument, not ${args.length}`);
}

/** `fieldPath` is that of `template`. */
export function checkTemporalStep(fieldPath: FieldPath, template: Template): void {
  const bodyPath = fieldPath.join('plugin', 'temporal');
  const body = template.plugin?.temporal;
  checkFields(temporalStep, body, bodyPath);
  const step = decodeObject(temporalStep, body, bodyPath);
  if (step) checkCallee(bodyPath, step);
  const rejectField = (...path: string[]): void =>
    fieldPath.join(...path).error(`a Temporal step has no pod, so it doesn't support ${path.join('.')}`);
  if (template.daemon) rejectField('daemon');
  for (const field of ['sidecars', 'initContainers'] as const) if (template[field]?.length) rejectField(field);
  for (const field of ['inputs', 'outputs'] as const)
    if (template[field]?.artifacts?.length) rejectField(field, 'artifacts');
}
