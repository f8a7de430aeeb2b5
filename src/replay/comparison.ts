// `tiphys diff`: compares two workflows. Nodes are matched by name, without the workflow's name.
import type { PodRequest } from '../api/attempt.ts';
import type { NodeStatus, Outputs, Template, Workflow } from '../api/index.ts';
import { getDurationSeconds } from '../api/status/timestamp.ts';
import { GROUP_NODE_TYPES, NodeTree } from '../rerun/node-tree.ts';
import { getEffectiveSpec } from '../spec/effective-spec.ts';
import { findNodeTemplate } from '../spec/node-template.ts';
import type { ExplanationInput } from './explanation.ts';
import { type Change, diffJson } from './json-diff.ts';

/** Timestamps have a resolution of one second, and durations always vary slightly. */
const MIN_DELTA_SECONDS = 3;
const MIN_DELTA_RATIO = 0.25;
const NON_LEAF_TYPES = [...GROUP_NODE_TYPES, 'Retry'];
/** The key of the root node, whose name is the workflow's. */
const ENTRYPOINT_KEY = '(entrypoint)';

type ComparedWorkflow = Pick<ExplanationInput, 'workflow' | 'replayer'>;
type TimeRange = Pick<NodeStatus, 'startedAt' | 'finishedAt'>;

export interface NodeChanges {
  /** The node's short name. Absent for the workflow itself. */
  node?: string;
  changes: Change[];
}

export interface DurationPair {
  node?: string;
  seconds: [number, number];
}

export interface Comparison {
  /** The workflow's parameters first, then the nodes by start time. */
  differences: NodeChanges[];
  /** The workflow first, then the steps by descending difference. */
  durations: DurationPair[];
}

interface ComparedNode {
  workflow: Workflow;
  node: NodeStatus;
  /** The pod request, with its tags resolved. */
  pod?: PodRequest;
}

function getParameterValues(values: Pick<Outputs, 'parameters'> | undefined): Record<string, unknown> {
  return Object.fromEntries((values?.parameters ?? []).map(({ name, value, valueFrom }) => [name, value ?? valueFrom]));
}

/** An artifact's location contains the workflow's name, so only its presence is compared. */
function summarizeValues(data: Outputs | undefined): object {
  const artifacts = data?.artifacts?.length ? data.artifacts.map(({ name }) => name).join(', ') : undefined;
  return { parameters: getParameterValues(data), artifacts, result: data?.result, exitCode: data?.exitCode };
}

function getProgramFields(template: Template | undefined): object {
  const { container, script, containerSet, sidecars, initContainers, http, resource, plugin } = template ?? {};
  return { ...container, ...script, containerSet, sidecars, initContainers, http, resource, plugin };
}

/** Keys are short names. A loop item's key has only its index, so that a changed item shows as a changed input. */
function indexNodes({ workflow, replayer }: ComparedWorkflow): Map<string, ComparedNode> {
  const tree = new NodeTree(Object.values(workflow.status?.nodes ?? {}), workflow.metadata.name ?? '');
  const pods = new Map<string, PodRequest>();
  for (const command of replayer?.frames.flatMap((frame) => frame.commands) ?? []) {
    if (command.kind === 'request' && command.request.kind === 'launchPod')
      pods.set(command.request.pod.nodeId, command.request.pod);
  }
  const root = tree.findByName(tree.workflowName);
  const getKey = (node: NodeStatus): string =>
    node === root ? ENTRYPOINT_KEY : tree.getShortName(node).replace(/\((\d+):[^)]*\)/g, '($1)');
  const nodes = tree.nodes.filter(({ type }) => type !== 'StepGroup');
  return new Map(nodes.map((node) => [getKey(node), { workflow, node, pod: pods.get(node.id) }]));
}

/** A group's phase and outputs derive from those of its steps, so they are not compared. */
function getComparedFields({ workflow, node, pod }: ComparedNode, counterpart: ComparedNode): object {
  const { type, phase, message, inputs, outputs } = node;
  if (type !== counterpart.node.type) return { phase, message };
  if (NON_LEAF_TYPES.includes(type)) return type === 'Retry' ? {} : { inputs: summarizeValues(inputs) };
  const program = getProgramFields(pod && counterpart.pod ? pod.template : findNodeTemplate(workflow, node));
  return { inputs: summarizeValues(inputs), ...program, phase, message, outputs: summarizeValues(outputs) };
}

/** Masks the pod name, workflow name and UID in `value`, since they differ between any two workflows. */
function maskIdentifiers(value: unknown, { workflow: { metadata }, pod }: ComparedNode): string {
  const names = [pod?.podName, metadata.uid, metadata.name].flatMap((name) => name || []);
  return names.reduce((text, name) => text.replaceAll(name, '\0'), JSON.stringify(value) ?? '');
}

function diffNodes(left: ComparedNode | undefined, right: ComparedNode | undefined): Change[] {
  if (!left || !right) return [{ path: 'phase', before: left?.node.phase, after: right?.node.phase }];
  return diffJson(getComparedFields(left, right), getComparedFields(right, left)).filter(
    ({ before, after }) => maskIdentifiers(before, left) !== maskIdentifiers(after, right),
  );
}

function getWorkflowInputs(workflow: Workflow): object {
  const { entrypoint, arguments: args } = getEffectiveSpec(workflow);
  return { entrypoint, parameters: getParameterValues(args) };
}

function getDeltaSeconds({ seconds: [left, right] }: DurationPair): number {
  return Math.abs(left - right);
}

function compareDurations(node: string | undefined, left?: TimeRange, right?: TimeRange): DurationPair[] {
  if (!left?.finishedAt || !right?.finishedAt) return [];
  const duration: DurationPair = { node, seconds: [getDurationSeconds(left), getDurationSeconds(right)] };
  const thresholdSeconds = Math.max(MIN_DELTA_SECONDS, MIN_DELTA_RATIO * Math.max(...duration.seconds));
  return getDeltaSeconds(duration) >= thresholdSeconds ? [duration] : [];
}

/** The sort is stable: a replayed workflow lists its nodes in creation order, which breaks ties within a second. */
function sortKeysByStartTime(left: Map<string, ComparedNode>, right: Map<string, ComparedNode>): string[] {
  const entries = [...left, ...right.entries().filter(([key]) => !left.has(key))];
  const offsets = entries.map(([key, { workflow, node }]) => ({
    key,
    seconds: getDurationSeconds({ startedAt: workflow.status?.startedAt, finishedAt: node.startedAt }),
  }));
  return offsets.sort((first, second) => first.seconds - second.seconds).map(({ key }) => key);
}

export function compareWorkflows(left: ComparedWorkflow, right: ComparedWorkflow): Comparison {
  const [leftNodes, rightNodes] = [indexNodes(left), indexNodes(right)];
  const keys = sortKeysByStartTime(leftNodes, rightNodes);
  const differences = [
    { changes: diffJson(getWorkflowInputs(left.workflow), getWorkflowInputs(right.workflow)) },
    ...keys.map((node) => ({ node, changes: diffNodes(leftNodes.get(node), rightNodes.get(node)) })),
  ];
  const stepDurations = keys.flatMap((key) => {
    const [leftNode, rightNode] = [leftNodes.get(key)?.node, rightNodes.get(key)?.node];
    const isSameLeafType = leftNode && leftNode.type === rightNode?.type && !NON_LEAF_TYPES.includes(leftNode.type);
    return isSameLeafType ? compareDurations(key, leftNode, rightNode) : [];
  });
  stepDurations.sort((first, second) => getDeltaSeconds(second) - getDeltaSeconds(first));
  const durations = [...compareDurations(undefined, left.workflow.status, right.workflow.status), ...stepDurations];
  return { differences: differences.filter(({ changes }) => changes.length > 0), durations };
}
