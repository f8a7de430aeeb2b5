// Decides which nodes a retry or a skip affects, from the status alone. The engine applies the plan to a running
// workflow, and a client applies it to a completed one.
import type { NodeStatus } from '../api/index.ts';
import { stripGeneration } from '../api/node-names.ts';
import { isFailurePhase, isTerminalPhase } from '../api/status/node-phase.ts';
import { isGraph, isHook, type NodeTree } from './node-tree.ts';
import type { RerunRequest } from './request.ts';

const LOOP_ITEM_SUFFIX = /\(\d+:[^(]*\)$/;

export interface RerunOptions extends Pick<RerunRequest, 'action' | 'nodes'> {
  isRunning?: boolean;
  /** Steps of a completed workflow to discard whatever their phase. */
  restartedSteps?: NodeStatus[];
  /** New parameters may change a loop's items, so, as in Argo, every item of a reset loop is discarded. */
  hasNewParameters?: boolean;
  /** Requires the templates, which the status does not contain. */
  hasFailFast?(graph: NodeStatus): boolean;
}

/** A node that is neither reset nor discarded is reused. */
export interface RerunPlan {
  ok: true;
  /** The failures to retry or skip. */
  causes: NodeStatus[];
  /** Completed groups that run again, reusing the nodes in them that are not discarded. */
  reset: Set<NodeStatus>;
  /** The nodes that are replaced by new ones. */
  discarded: Set<NodeStatus>;
  /** The discarded nodes that depend on a result that is about to change. */
  downstream: Set<NodeStatus>;
}

export interface RerunRejection {
  ok: false;
  reason: 'noNodes' | 'superseded' | 'notFailed' | 'notRerunnable' | 'notSkippable' | 'failFast' | 'downstreamStarted';
  message: string;
}

function createRejection(reason: RerunRejection['reason'], message: string): RerunRejection {
  return { ok: false, reason, message };
}

/** Returns the reason why `node` cannot be rerun separately, if there is one. */
export function getRerunBlocker(tree: NodeTree, node: NodeStatus): string | undefined {
  if (tree.getStep(node) !== node) return 'it is an attempt or a container of a step';
  const ancestry = tree.getAncestry(node);
  if (ancestry.some(isHook)) return 'it belongs to a hook or an exit handler, which is rerun with its step';
  return ancestry.some((owner) => tree.isOutdatedAttempt(owner)) ? 'it belongs to an earlier attempt' : undefined;
}

function checkTarget(tree: NodeTree, nodeName: string, action: RerunRequest['action']): RerunRejection | undefined {
  const node = tree.findByName(nodeName);
  if (node?.name !== nodeName) return createRejection('superseded', `${nodeName} has already been retried or skipped`);
  const { type, phase, boundaryID } = node;
  const name = tree.getShortName(node);
  const hint = type === 'Retry' && phase === 'Running' ? ', and its retryStrategy is not exhausted' : '';
  if (!isFailurePhase(phase)) return createRejection('notFailed', `${name} has not failed: it is ${phase}${hint}`);
  const blocker = getRerunBlocker(tree, node);
  if (blocker) return createRejection('notRerunnable', `${name} cannot be rerun separately: ${blocker}`);
  if (action === 'skip' && (type === 'TaskGroup' || type === 'StepGroup' || !boundaryID))
    return createRejection('notSkippable', `${name} is not a single step or task: specify one of its failed steps`);
  return undefined;
}

/** A template with `failFast` starts no step while it contains a failure, so all of them must be retried together. */
function checkFailFast(tree: NodeTree, causes: NodeStatus[], options: RerunOptions): RerunRejection | undefined {
  const selectedCauses = new Set(causes);
  for (const graph of new Set(causes.flatMap((cause) => tree.getAncestry(cause)).filter(isGraph))) {
    const failure =
      options.hasFailFast?.(graph) && tree.findFailureCauses(graph).find((node) => !selectedCauses.has(node));
    if (!failure) continue;
    const [name, step] = [tree.getShortName(graph), tree.getShortName(failure)];
    return createRejection('failFast', `${name} has failFast, and ${step} has also failed: retry with --node ${name}`);
  }
  return undefined;
}

/** As in Argo, a failure counts as handled if a node that follows it has succeeded. */
function findHandledNodes(tree: NodeTree): Set<NodeStatus> {
  const parents = new Map<NodeStatus, NodeStatus[]>();
  for (const parent of tree.nodes)
    for (const child of tree.getChildren(parent)) parents.getOrInsert(child, []).push(parent);
  const visitedNodes = new Set(tree.nodes.filter(({ phase }) => phase === 'Succeeded'));
  const handledNodes = new Set<NodeStatus>();
  for (const child of visitedNodes) {
    for (const parent of parents.get(child) ?? []) {
      visitedNodes.add(parent);
      for (const node of tree.getExitedNodes(parent, child)) handledNodes.add(node);
    }
  }
  return handledNodes;
}

/** Returns the failures that a retry without node names covers: handled ones only if no other step has failed. */
export function findRetryableFailures(tree: NodeTree): NodeStatus[] {
  const root = tree.findByName(tree.workflowName);
  if (!root) return [];
  const [unhandledFailures, failures] = [
    tree.findFailureCauses(root, findHandledNodes(tree)),
    tree.findFailureCauses(root),
  ];
  const hasStep = (causes: NodeStatus[]): boolean => causes.some((node) => !tree.isGroup(node));
  return hasStep(unhandledFailures) || !hasStep(failures) ? unhandledFailures : [...unhandledFailures, ...failures];
}

/** Discards `replacedNodes` and the dependents of `causes`, and resets the completed groups that contain either. */
function buildPlan(tree: NodeTree, causes: NodeStatus[], replacedNodes: NodeStatus[]): RerunPlan {
  const ancestors = [...replacedNodes, ...causes].flatMap((node) => tree.getAncestry(node));
  const affectedNodes = new Set(ancestors.filter(({ phase }) => isTerminalPhase(phase)));
  const downstream = new Set<NodeStatus>();
  for (const parent of tree.nodes) {
    for (const child of tree.getChildren(parent))
      if (tree.getExitedNodes(parent, child).some((node) => affectedNodes.has(node))) downstream.add(child);
  }
  for (const node of downstream) for (const child of tree.getChildren(node)) downstream.add(child);

  const hooks = [...affectedNodes].flatMap((node) => tree.getOwnedNodes(node).filter(isHook));
  const discarded = new Set([...replacedNodes, ...downstream, ...hooks]);
  // A daemon was stopped when its template completed, and the steps that run again may need it.
  for (const node of tree.nodes) {
    const graph = node.podIP && tree.getAncestry(node).find(isGraph);
    if (!graph || !affectedNodes.has(graph) || tree.getAncestry(node).some(isHook)) continue;
    discarded.add(tree.getStep(node));
    for (const owner of tree.getAncestry(tree.getStep(node)))
      if (isTerminalPhase(owner.phase)) affectedNodes.add(owner);
  }
  for (const node of discarded) for (const ownedNode of tree.getOwnedNodes(node)) discarded.add(ownedNode);
  return { ok: true, causes, reset: affectedNodes.difference(discarded), discarded, downstream };
}

/** With no `nodes`, it retries every failure of a completed workflow, and is never rejected. */
export function planRerun(tree: NodeTree, options: RerunOptions): RerunPlan | RerunRejection {
  const { action, nodes: names, isRunning, restartedSteps = [], hasNewParameters } = options;
  if (isRunning && names.length === 0) return createRejection('noNodes', 'the request is malformed, or names no node');
  const targetRejection = names.map((name) => checkTarget(tree, name, action)).find(Boolean);
  if (targetRejection) return targetRejection;
  const targets = names.flatMap((name) => tree.findByName(name) ?? []);
  const targetCauses = action === 'skip' ? targets : targets.flatMap((node) => tree.findFailureCauses(node));
  const failFastRejection = checkFailFast(tree, targetCauses, options);
  if (failFastRejection) return failFastRejection;

  const causes = names.length > 0 ? targetCauses : findRetryableFailures(tree);
  const replacedNodes = [...restartedSteps, ...causes.filter((node) => action === 'skip' || !tree.isGroup(node))];
  if (hasNewParameters) {
    const ownedNodes = [...buildPlan(tree, causes, replacedNodes).reset].flatMap((group) => tree.getOwnedNodes(group));
    for (const node of ownedNodes) if (LOOP_ITEM_SUFFIX.test(stripGeneration(node.name))) replacedNodes.push(node);
  }
  const plan = buildPlan(tree, causes, replacedNodes);
  if (isRunning) {
    const isStarted = ({ type, phase }: NodeStatus): boolean =>
      phase !== 'Omitted' && phase !== 'Skipped' && type !== 'StepGroup';
    const node = plan.downstream.values().find(isStarted);
    if (!node) return plan;
    return createRejection('downstreamStarted', `${tree.getShortName(node)} has already processed the failure`);
  }
  // The exit handler always runs again.
  const exitHandler = tree.findByName(`${tree.workflowName}.onExit`);
  if (exitHandler && isHook(exitHandler))
    for (const node of tree.nodes) if (tree.getAncestry(node).includes(exitHandler)) plan.discarded.add(node);
  return plan;
}
