// Narrows the nodes that a rerun plan reuses, for a changed spec. Both specs are dry-run on the recorded results. A step
// is reused if the new spec reaches it through reused steps only, and its fingerprint is unchanged.
import type { NodeStatus, Outputs, Workflow } from '../../api/index.ts';
import { RERUN_RESPONSE_PREFIX } from '../../api/labels.ts';
import { listAncestorNames, stripGeneration } from '../../api/node-names.ts';
import { isFailurePhase, isTerminalPhase } from '../../api/status/node-phase.ts';
import { isPodBacked } from '../../api/status/node-type.ts';
import { preserveSharedValues } from '../../api/status/shared-values.ts';
import { type EngineInput, listPublishedNodes } from '../../engine/index.ts';
import { parseStubs } from '../../rerun/annotations.ts';
import { NodeTree } from '../../rerun/node-tree.ts';
import type { RerunPlan } from '../../rerun/plan.ts';
import { RERUN_APPLIED, type RerunRequest } from '../../rerun/request.ts';
import { removeDanglingEdges } from '../../rerun/reset-nodes.ts';
import { dryRunWorkflow, type Fingerprint, type RecordedResult, type ResultProvider } from './dry-run.ts';

const HOOK_NAME_PATTERN = /(^|\.)(onExit\b|hooks\.)/;

type Templates = Pick<EngineInput, 'spec' | 'stored'>;

export interface SpecChange extends Pick<ResultProvider, 'executeRequest'> {
  workflow: Workflow;
  tree: NodeTree;
  /** The plan for an unchanged spec. */
  plan: RerunPlan;
  oldTemplates: Templates;
  newTemplates: Templates;
}

export interface ReusableNodes {
  nodes: Record<string, NodeStatus>;
  outputs?: Outputs;
  /** By short name: why each step that the new spec reaches is not reused. */
  reasons: Map<string, string>;
}

function buildEngineInput({ workflow, tree, plan }: SpecChange, templates: Templates, seed: string): EngineInput {
  const { name = '', namespace = '', uid = '', creationTimestamp = '', labels = {}, annotations } = workflow.metadata;
  // A step that was skipped on request remains skipped.
  const skipRequests = tree.nodes
    .filter((node) => node.type === 'Skipped' && node.phase === 'Succeeded' && !plan.discarded.has(node))
    .map((node): RerunRequest => ({ id: node.id, action: 'skip', nodes: [node.name], outputs: node.outputs }));
  const responses = Object.fromEntries(skipRequests.map(({ id }) => [RERUN_RESPONSE_PREFIX + id, RERUN_APPLIED]));
  return {
    workflow: { name, namespace, uid, creationTimestamp, labels, annotations: { ...annotations, ...responses } },
    spec: templates.spec,
    stored: templates.stored,
    controls: { repairs: skipRequests },
    admitted: { metadata: {}, storesSpec: false, status: {} },
    stubs: parseStubs(workflow) ?? undefined,
    seed,
    policy: { queued: false },
  };
}

/** Returns the completed part of a dry run, in which each step is replaced by its recorded node. */
function mergeRecordedNodes(
  dryRunTree: NodeTree,
  completedNodes: NodeStatus[],
  findRecordedNode: (node: NodeStatus) => NodeStatus | undefined,
): NodeStatus[] {
  // An incomplete step is rerun from the start, without its hooks and attempts.
  const isReusable = (node: NodeStatus): boolean => isTerminalPhase(node.phase) || dryRunTree.isGroup(node);
  const ancestries = completedNodes
    .map((node) => dryRunTree.getAncestry(node))
    .filter((nodes) => nodes.every(isReusable));
  const recordedIds = new Map<string, string>();
  const nodes = Array.from(new Set(ancestries.flat()), (node): NodeStatus => {
    const recordedNode = findRecordedNode(node);
    if (recordedNode?.type !== node.type || recordedNode.phase !== node.phase) return node;
    if (!isPodBacked(node.type) && node.type !== 'Suspend')
      return { ...node, startedAt: recordedNode.startedAt, finishedAt: recordedNode.finishedAt };
    // The recorded ID is preserved, because the pod name and the log derive from it.
    recordedIds.set(node.id, recordedNode.id);
    const name = node.name + recordedNode.name.slice(stripGeneration(recordedNode.name).length);
    return { ...recordedNode, name, children: node.children, boundaryID: node.boundaryID };
  });
  const mapId = (id: string): string => recordedIds.get(id) ?? id;
  return nodes.map(({ children, outboundNodes, boundaryID, ...node }) => ({
    ...node,
    children: children?.map(mapId),
    outboundNodes: outboundNodes?.map(mapId),
    boundaryID: boundaryID && mapId(boundaryID),
  }));
}

export async function findReusableNodes(change: SpecChange, seed: string, nowMs: number): Promise<ReusableNodes> {
  const { tree, plan, executeRequest } = change;
  // Nodes are matched by short name, which does not change when earlier step groups are removed.
  const completedNodes = tree.nodes.filter(({ phase }) => isTerminalPhase(phase));
  const recordedNodes = new Map(completedNodes.map((node) => [tree.getShortName(node), node]));
  const findRecordedNode = (node: { name: string }): NodeStatus | undefined =>
    recordedNodes.get(tree.getShortName(node));
  const wasCached = (node: NodeStatus): boolean => findRecordedNode(node)?.memoizationStatus?.hit === true;
  // The status does not record pod loss, which every retry policy retries, so any retried attempt is marked `lost`.
  const toResult = (node: NodeStatus): RecordedResult =>
    tree.isOutdatedAttempt(node) ? { ...node, lost: true } : node;
  const oldFingerprints = new Map<string, Fingerprint>();
  const reasons = new Map<string, string>();

  /** Whether `failFast`, a timeout or a hook's timing prevented `node` from starting, in a subtree that is reused. */
  function wasNeverStarted(node: NodeStatus): boolean {
    if (findRecordedNode(node)) return false;
    const ancestor = Array.from(listAncestorNames(node.name), (name) => findRecordedNode({ name })).find(Boolean);
    if (!ancestor || plan.discarded.has(ancestor) || plan.reset.has(ancestor)) return false;
    return isFailurePhase(ancestor.phase) || HOOK_NAME_PATTERN.test(tree.getShortName(node));
  }

  function findAnyResult(node: NodeStatus, fingerprint: Fingerprint): RecordedResult | undefined {
    oldFingerprints.set(tree.getShortName(node), fingerprint);
    if (wasNeverStarted(node)) return { ...node, phase: 'Failed' };
    const recordedNode = findRecordedNode(node);
    return recordedNode && recordedNode.type !== 'Skipped' ? toResult(recordedNode) : undefined;
  }

  function getRerunReason(recordedNode: NodeStatus | undefined, fingerprint: Fingerprint): string | undefined {
    if (!recordedNode || recordedNode.type === 'Skipped') return 'has not run before';
    if (isFailurePhase(recordedNode.phase) && plan.discarded.has(recordedNode)) return 'failed';
    // A daemon restarts anyway if its template is reset, and must not prevent the reuse of the steps after it.
    if (plan.discarded.has(recordedNode) && !recordedNode.podIP) return 'is affected by the retry';
    const oldFingerprint = oldFingerprints.get(tree.getShortName(recordedNode));
    if (!oldFingerprint) return 'its previous inputs are unknown';
    if (JSON.stringify(oldFingerprint.inputs) !== JSON.stringify(fingerprint.inputs)) return 'its inputs have changed';
    if (JSON.stringify(oldFingerprint.definition) !== JSON.stringify(fingerprint.definition))
      return 'its definition has changed';
    const isResultMissing =
      fingerprint.needsResult && !oldFingerprint.needsResult && recordedNode.outputs?.result === undefined;
    return isResultMissing ? 'its result is now needed' : undefined;
  }

  function findUnchangedResult(node: NodeStatus, fingerprint: Fingerprint): RecordedResult | undefined {
    const name = tree.getShortName(node);
    if (wasNeverStarted(node) && oldFingerprints.has(name)) return { ...node, phase: 'Failed' };
    const recordedNode = findRecordedNode(node);
    const reason = getRerunReason(recordedNode, fingerprint);
    if (reason) reasons.set(node.nodeFlag?.retried ? name.replace(/\(\d+\)$/, '') : name, reason);
    return reason || !recordedNode ? undefined : toResult(recordedNode);
  }

  const provider = { wasCached, executeRequest, findResult: findAnyResult };
  await dryRunWorkflow(buildEngineInput(change, change.oldTemplates, seed), provider, nowMs);
  const newInput = buildEngineInput(change, change.newTemplates, seed);
  const state = await dryRunWorkflow(newInput, { ...provider, findResult: findUnchangedResult }, nowMs);
  const dryRunTree = new NodeTree(listPublishedNodes(state), tree.workflowName);
  const completedDryRunNodes = dryRunTree.nodes.filter((node) => isTerminalPhase(node.phase) && !wasNeverStarted(node));
  const mergedNodes = mergeRecordedNodes(dryRunTree, completedDryRunNodes, findRecordedNode);
  const nodes = removeDanglingEdges(preserveSharedValues(mergedNodes, [...tree.allNodes, ...dryRunTree.allNodes]));
  return { nodes, outputs: state.status.outputs, reasons };
}
