// Decides which callees the workflows of a Kubernetes namespace may start. The default is to deny.
import { getCalleeAddress, type TemporalAttempt } from '../../api/temporal-step.ts';
import { STEP_ID_PREFIX } from '../../temporal/steps/contract.ts';

/** The column width of Temporal's SQL stores. It also bounds the cost of matching a glob. */
const MAX_NAME_BYTES = 255;
/** The task queues of every Tiphys installation, and Temporal's own, including the partitions of any queue. */
const RESERVED_QUEUE = /^(tiphys(-|$)|temporal-sys|\/_sys\/)/;
/** The IDs of a lock manager, a task queue claim, a namespace record, and a Workflow's run, operation or payload. */
const RESERVED_ID = /^tiphys(-.*)?-(locks$|owner$|namespaces\/)|^[^/]+\/[^/]+\/([\da-f-]{36}|nexus)($|\/payload\/)/s;
const SYSTEM_NAMESPACE = 'temporal-system';
const SYSTEM_ENDPOINT_PREFIX = '__temporal';
const OWN_NEXUS_SERVICE = 'tiphys';

/** The two sides of a flag's `KEY=VALUE`. */
export type Rule = [key: string, value: string];

export interface StepPolicy {
  /** Globs of a Kubernetes namespace and of a task queue. */
  allowedTaskQueues?: Rule[];
  /** Globs of a Kubernetes namespace and of a Nexus endpoint. */
  allowedEndpoints?: Rule[];
  /** This controller's task queues. Those that it derives from them, by a suffix, are reserved too. */
  ownTaskQueues: string[];
  /** For a local run, whose user could call any endpoint directly. */
  isTrusted?: boolean;
}

/** `*` matches any text, and `?` one character. */
export function matchesGlob(glob: string, text: string): boolean {
  const pattern = glob.replace(/[*?]|[^*?]+/g, (part) =>
    part === '*' ? '.*' : part === '?' ? '.' : RegExp.escape(part),
  );
  return new RegExp(`^${pattern}$`, 's').test(text);
}

function findReservedName({ ownTaskQueues }: StepPolicy, { namespace, callee }: TemporalAttempt): string | undefined {
  const isOwnName = (name: string): boolean =>
    ownTaskQueues.some((taskQueue) => name === taskQueue || name.startsWith(`${taskQueue}-`));
  if (namespace === SYSTEM_NAMESPACE) return `the Temporal namespace ${namespace}`;
  if (callee.kind === 'nexus')
    return callee.endpoint.startsWith(SYSTEM_ENDPOINT_PREFIX) ? `the Nexus endpoint ${callee.endpoint}` : undefined;
  if (RESERVED_QUEUE.test(callee.taskQueue) || isOwnName(callee.taskQueue)) return `the task queue ${callee.taskQueue}`;
  const workflowId = (callee.kind === 'workflow' && callee.workflowId) || '';
  const isReservedId = RESERVED_ID.test(workflowId) || workflowId.startsWith(STEP_ID_PREFIX) || isOwnName(workflowId);
  return isReservedId ? `the workflow ID ${workflowId}` : undefined;
}

/** Returns why a workflow in the Kubernetes namespace `ownerNamespace` must not start `attempt`, if it must not. */
export function findDenial(policy: StepPolicy, ownerNamespace: string, attempt: TemporalAttempt): string | undefined {
  const { namespace, callee } = attempt;
  for (const [field, value] of Object.entries({ namespace, ...callee })) {
    if (typeof value === 'string' && Buffer.byteLength(value) > MAX_NAME_BYTES)
      return `the ${field} of a Temporal step is limited to ${MAX_NAME_BYTES} bytes`;
  }
  const isNexus = callee.kind === 'nexus';
  const flag = isNexus ? '--allow-nexus-endpoint' : '--allow-task-queue';
  const reservedName = findReservedName(policy, attempt);
  if (reservedName) return `${reservedName} is reserved for Tiphys or Temporal, and ${flag} never allows it`;
  const address = getCalleeAddress(callee);
  // Tiphys's own service runs templates in any namespace, so a glob must not grant it.
  const needsExactRule = isNexus && !policy.isTrusted && callee.service === OWN_NEXUS_SERVICE;
  const isAllowed = (isNexus ? policy.allowedEndpoints : policy.allowedTaskQueues)?.some(
    ([namespaceGlob, addressGlob]) =>
      matchesGlob(namespaceGlob, ownerNamespace) &&
      (needsExactRule ? addressGlob === address : matchesGlob(addressGlob, address)),
  );
  if (isAllowed) return undefined;
  const target = `${isNexus ? 'Nexus endpoint' : 'task queue'} ${address}`;
  return `the namespace ${ownerNamespace} is not allowed to use the ${target}: the controller needs ${flag} ${ownerNamespace}=${address}`;
}
