// Lists the holders of the parallelism slot or the lock that a node waits for.
import type { Workflow } from '../../api/index.ts';
import { getOwnValue } from '../../api/json/values.ts';
import { getShortNodeName, WORKFLOW_NODE } from '../../api/node-names.ts';
import { findNode, getPodLimit } from '../../engine/index.ts';
import { decodeSynchronization } from '../../locks/status.ts';
import type { NodeView } from '../node-view.ts';
import type { ExplanationContext, Reason } from './context.ts';

export function explainSlotWait(context: ExplanationContext, { context: { state }, node }: NodeView): Reason {
  const graphNode = node.site && findNode(state, node.site.graph);
  const isForPod = node.work.kind === 'starting' && node.work.next === 'body';
  const holders = Object.values(state.nodes).filter(({ slots, site }) =>
    isForPod ? slots?.pod : slots?.graph && site?.graph === node.site?.graph,
  );
  const limitText = isForPod
    ? `the workflow's parallelism is ${getPodLimit(state)}`
    : `the parallelism of ${context.getShortName((graphNode ?? node).status)} is ${holders.length}`;
  const details = holders.map(({ status }) => ({ label: 'held by', value: context.getShortName(status) }));
  return { summary: `is waiting for a slot: ${limitText}`, facts: details };
}

function listLockHolders({ metadata: { name = '', namespace }, status }: Workflow, lockName: string): string[] {
  const holders = decodeSynchronization(status?.synchronization).holders.filter(({ lock }) => lock.name === lockName);
  return holders.map(({ node: nodeId }) => {
    if (nodeId === WORKFLOW_NODE) return `the workflow ${namespace}/${name}`;
    const node = getOwnValue(status?.nodes, nodeId);
    return `${node ? getShortNodeName(node.name, name) : nodeId} in ${namespace}/${name}`;
  });
}

export function explainLockWait({ workflow, input }: ExplanationContext, lockNames: string[]): Reason {
  const otherWorkflows = (input.otherWorkflows ?? []).filter(({ metadata }) => metadata.uid !== workflow.metadata.uid);
  const details = lockNames.flatMap((lockName) => {
    const holders = [workflow, ...otherWorkflows].flatMap((candidate) => listLockHolders(candidate, lockName));
    const label = lockNames.length > 1 ? `${lockName} held by` : 'held by';
    return (holders.length > 0 ? holders : ['no visible workflow']).map((value) => ({ label, value }));
  });
  return { summary: `is waiting for the lock ${lockNames.join(' and ')}`, facts: details };
}
