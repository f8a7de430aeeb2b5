import type { NodeStatus, Parameter, Workflow } from '../api/index.ts';
import { getShortNodeName } from '../api/node-names.ts';
import { findNodeByName } from '../replay/node-names.ts';
import type { Snapshot, WorkflowNode } from './types.ts';

function toValueRecord(parameters: Parameter[] = []): Record<string, string> {
  return Object.fromEntries(parameters.flatMap(({ name, value }) => (value === undefined ? [] : [[name, value]])));
}

function toWorkflowNode(node: NodeStatus, workflowName: string): WorkflowNode {
  const { name, type, phase, message, inputs, outputs } = node;
  return {
    name: getShortNodeName(name, workflowName),
    type,
    phase,
    message,
    inputs: toValueRecord(inputs?.parameters),
    outputs: toValueRecord(outputs?.parameters),
    result: outputs?.result,
    exitCode: outputs?.exitCode === undefined ? undefined : Number(outputs.exitCode),
  };
}

export function getNodeByName({ metadata, status }: Workflow, name: string): NodeStatus {
  return findNodeByName(Object.values(status?.nodes ?? {}), name, metadata.name ?? '');
}

/** `workflow` must have decompressed nodes. */
export function createSnapshot(workflow: Workflow): Snapshot {
  const { name = '' } = workflow.metadata;
  const { phase = 'Pending', message, nodes = {} } = workflow.status ?? {};
  return {
    name,
    phase,
    message,
    nodes: Object.values(nodes).map((node) => toWorkflowNode(node, name)),
    node: (nodeName): WorkflowNode => toWorkflowNode(getNodeByName(workflow, nodeName), name),
    workflow,
  };
}
