// The Container nodes of a container set. They complete no later than their Pod node.
import type { PodReport } from '../../api/attempt.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import { completeNode } from '../lifecycle/completion.ts';
import { getCall, getTemplate } from '../nodes/calls.ts';
import { addNodeToStatus, createNode } from '../nodes/create.ts';
import { addEdge } from '../nodes/edges.ts';
import { findNode, getNode, isCompleted, updateNodeStatus } from '../nodes/nodes.ts';
import { type Node, PASSIVE_STATE, type TransitionContext } from '../state/state.ts';

export function createContainerNodes(context: TransitionContext, pod: Node): void {
  const { state } = context;
  const containers = getTemplate(state, pod).containerSet?.containers ?? [];
  const getNodeName = (container: string | undefined): string => `${pod.status.name}.${container}`;
  if (containers.length === 0 || findNode(state, getNodeName(containers[0]?.name))?.role === 'container') return;
  const { caller, scope: templateScope } = getCall(pod);
  const options = { role: 'container', owner: pod, caller, templateScope, work: PASSIVE_STATE } as const;
  const nodes = containers.map(({ name }) => createNode(context, { name: getNodeName(name), ...options }));
  const restoredNodes = new Set(nodes.filter((node) => node.shown));
  // An edge is published only if its parent is in the status, and a dependency may be listed after its dependent.
  for (const node of nodes) addNodeToStatus(context, node, 'Container');
  for (const [index, node] of nodes.entries()) {
    if (restoredNodes.has(node)) continue;
    const dependencies = containers[index]?.dependencies ?? [];
    if (dependencies.length === 0) addEdge(context, pod, node);
    for (const dependency of new Set(dependencies)) addEdge(context, getNode(state, getNodeName(dependency)), node);
  }
}

export function updateContainerNodes(context: TransitionContext, pod: Node, report: PodReport): void {
  for (const [name, { phase, message }] of Object.entries(report.containers ?? {})) {
    const node = findNode(context.state, `${pod.status.name}.${name}`);
    if (!node || isCompleted(node)) continue;
    if (isTerminalPhase(phase)) completeNode(context, node, { phase, message });
    else updateNodeStatus(context, node, { phase, message });
  }
}
