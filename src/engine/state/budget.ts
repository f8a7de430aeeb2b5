// Accounting against a workflow's budget. A workflow started without `policy.budget` has no `usage` and no limits.
//
// `reserve…` and `check…` throw before an allocation. `charge…` never throws, so it is safe in the middle of a state
// transition; the engine compares the totals with the limits after each node (budget-enforcement.ts).

import type { NodeStatus } from '../../api/index.ts';
import { estimateJsonLength } from '../../api/json/size.ts';
import { type BudgetLimit, describeLimit, getMaxTextLength, type WorkflowBudget } from '../../api/limits/budget.ts';
import { BudgetError, BYTES_PER_STEP, recordSteps } from '../../expr/budget.ts';
import type { Command, MemoryClaim } from './protocol.ts';
import type { EngineState, Node, TransitionContext, Usage } from './state.ts';

/** A node's fixed fields. */
const NODE_BYTES = 400;
/** A name is also a key in the state's indexes, and a part of the display name. */
const BYTES_PER_NAME_CHARACTER = 2;
/** The controller's copy of a live pod, without its labels. */
const POD_BYTES = 1000;
/** All the text that one node renders at once may be this many times the maximum length of one value. */
const MAX_TEXTS_PER_NODE = 4;

export function createUsage({ nodes, bytes, steps }: WorkflowBudget): Usage {
  const ceiling = { nodes, bytes, steps };
  return { nodes: 0, reservedNodes: 0, inheritedNodes: 0, bytes: 0, steps: 0, repeatedBytes: 0, ceiling };
}

/** Returns the number of reserved nodes that restored nodes cannot fill. */
function getUnallocatedNodeCount({ reservedNodes, inheritedNodes }: Usage): number {
  return Math.max(reservedNodes - inheritedNodes, 0);
}

/** Returns the usage including reservations. */
export function getTotals(usage: Usage): Usage['ceiling'] {
  const nodes = usage.nodes + getUnallocatedNodeCount(usage);
  return { nodes, bytes: usage.bytes + nodes * NODE_BYTES, steps: usage.steps };
}

export function getMemoryClaim(usage: Usage): MemoryClaim {
  const allocatedBytes = usage.bytes + usage.nodes * NODE_BYTES;
  return { bytes: getTotals(usage).bytes, allocatedBytes, isQueued: usage.isQueued === true };
}

export function findExceededLimit(usage: Usage, extraBytes: number = 0): BudgetLimit | undefined {
  const { nodes, bytes, steps } = getTotals(usage);
  if (nodes > usage.ceiling.nodes) return 'nodes';
  if (bytes + extraBytes > usage.ceiling.bytes) return 'bytes';
  return steps > usage.ceiling.steps ? 'steps' : undefined;
}

/** Records `limit` in `usage`, so that it is enforced even if the error is caught, as for an output's default. */
function throwLimitError({ usage }: EngineState, budget: WorkflowBudget, limit: BudgetLimit): never {
  if (usage) usage.exceededLimit ??= limit;
  throw new BudgetError(`${describeLimit(budget, limit)} is exceeded`);
}

/** Reserves `nodeCount` nodes until `owner` completes. @throws BudgetError if they exceed the budget. */
export function reserveNodes(context: TransitionContext, owner: Node, nodeCount: number): void {
  const { usage, policy } = context.state;
  // A cancelled owner activates only restored nodes.
  if (!usage || !policy.budget || owner.halt) return;
  const reservedUsage = { ...usage, reservedNodes: usage.reservedNodes + nodeCount };
  const newNodeCount = getUnallocatedNodeCount(reservedUsage) - getUnallocatedNodeCount(usage);
  const limit = findExceededLimit(reservedUsage, newNodeCount * owner.status.name.length * BYTES_PER_NAME_CHARACTER);
  if (limit) throwLimitError(context.state, policy.budget, limit);
  usage.reservedNodes += nodeCount;
  owner.reservedNodes = (owner.reservedNodes ?? 0) + nodeCount;
}

export function chargeNode({ usage }: EngineState, status: NodeStatus, isRestored: boolean): void {
  if (!usage) return;
  usage.nodes++;
  usage.bytes += status.name.length * BYTES_PER_NAME_CHARACTER;
  if (!isRestored) return;
  usage.inheritedNodes++;
  const { inputs, outputs, message, outboundNodes, sharedValues }: NodeStatus & { sharedValues?: object } = status;
  usage.bytes += estimateJsonLength([inputs, outputs, message, outboundNodes, sharedValues]);
}

/** Call before `node` gets its new role. */
export function consumeReservation({ usage }: EngineState, owner: Node, node: Node): void {
  if (!usage) return;
  if (node.role === 'inherited' && usage.inheritedNodes > 0) usage.inheritedNodes--;
  if (!owner.reservedNodes) return;
  owner.reservedNodes--;
  usage.reservedNodes--;
}

/** Charges state that lasts until the workflow completes. A negative `bytes` is a refund. */
export function chargeBytes({ usage }: EngineState, bytes: number): void {
  if (usage) usage.bytes += bytes;
}

/** Charges state that is freed when `node` completes. */
export function chargeUntilCompletion({ usage }: EngineState, node: Node, bytes: number): void {
  if (!usage) return;
  usage.bytes += bytes;
  node.temporaryBytes = (node.temporaryBytes ?? 0) + bytes;
  recordSteps(bytes / BYTES_PER_STEP);
}

export function releaseCharges({ usage }: EngineState, node: Node): void {
  if (!usage) return;
  usage.bytes -= node.temporaryBytes ?? 0;
  node.temporaryBytes = undefined;
  if (!node.reservedNodes) return;
  usage.reservedNodes -= node.reservedNodes;
  node.reservedNodes = undefined;
}

/** @throws BudgetError if one value cannot have `length` characters. */
export function checkTextLength(state: EngineState, length: number): void {
  const { budget } = state.policy;
  if (budget && length > getMaxTextLength(budget)) throwLimitError(state, budget, 'text');
}

/** Call before concatenating `length` more characters onto a text that has `previousLength`. @throws BudgetError */
export function reserveText(context: TransitionContext, length: number, previousLength: number = 0): void {
  const { state } = context;
  const { budget } = state.policy;
  if (!budget) return;
  checkTextLength(state, previousLength + length);
  recordSteps(1 + length / BYTES_PER_STEP);
  if (context.renderedLength === undefined) return;
  context.renderedLength += length;
  if (context.renderedLength > getMaxTextLength(budget) * MAX_TEXTS_PER_NODE) throwLimitError(state, budget, 'text');
}

/** Charges the cost of sending `command`, and what the controller retains of it. Returns its size in bytes. */
export function chargeCommand(state: EngineState, node: Node | undefined, command: Command): number {
  const bytes = estimateJsonLength(command);
  const pod = command.kind === 'request' && command.request.kind === 'launchPod' ? command.request.pod : undefined;
  // The API server rate-limits pod creation. Other commands have no rate limit, so they cost more.
  recordSteps(pod ? bytes / BYTES_PER_STEP : bytes);
  if (!node || node.work.kind === 'none' || node.postponements) return bytes;
  if (pod) {
    const labels = [pod.template.metadata?.labels, pod.workflow.podMetadata?.labels];
    chargeUntilCompletion(state, node, POD_BYTES + pod.nodeName.length + estimateJsonLength(labels));
  } else if (command.kind === 'acquireLocks' || command.kind === 'recordMetric') {
    chargeUntilCompletion(state, node, bytes);
  }
  return bytes;
}
