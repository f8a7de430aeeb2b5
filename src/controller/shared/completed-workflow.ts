// Reads the outputs and the root cause of a completed Workflow from its object.
import type { Cluster } from '../../api/cluster.ts';
import { classifyError, getErrorMessage } from '../../api/errors.ts';
import type { Workflow } from '../../api/index.ts';
import { isFailurePhase } from '../../api/status/node-phase.ts';
import { ExplanationContext } from '../../replay/reasons/context.ts';
import { findRootCauses } from '../../replay/reasons/root-causes.ts';
import { expandChunkedStatus } from '../../storage/nodes/chunks/chunked-status.ts';
import { readNodes } from '../../storage/nodes/node-storage.ts';
import type { StatusStores } from '../../storage/nodes/object-nodes.ts';
import type { CompletedWorkflow } from '../../temporal/visibility/outcome.ts';
import { getMutableSpecFields } from './mutable-spec.ts';

export type WorkflowStores = StatusStores & { cluster: Cluster };

/** `readError` is set if the nodes are unreadable or malformed, which may be why the workflow failed. */
type StoredWorkflow = CompletedWorkflow & { readError?: string };

async function readNodeResults(stores: WorkflowStores, workflow: Workflow): Promise<Partial<StoredWorkflow>> {
  try {
    const expanded = await expandChunkedStatus(workflow, stores);
    const status = { ...expanded.status, nodes: await readNodes(expanded, stores) };
    const context = new ExplanationContext({ workflow: { ...expanded, status } });
    const [entry, exitHandler] = ['', '.onExit'].map((suffix) => context.findByName(context.workflowName + suffix));
    const failedRoot = [entry, exitHandler].find((node) => isFailurePhase(node?.phase));
    const rootCause = failedRoot && findRootCauses(context, failedRoot)[0];
    return { entryOutputs: entry?.outputs, globalOutputs: status.outputs, rootCause };
  } catch (error) {
    if (classifyError(error) === 'transient') throw error;
    return { readError: getErrorMessage(error) };
  }
}

export async function readCompletedWorkflow(stores: WorkflowStores, workflow: Workflow): Promise<StoredWorkflow> {
  const { phase, message } = workflow.status ?? {};
  return {
    ...(await readNodeResults(stores, workflow)),
    name: workflow.metadata.name ?? '',
    phase: phase === 'Succeeded' || phase === 'Failed' ? phase : 'Error',
    message,
    isStopped: Boolean(getMutableSpecFields(workflow).shutdown),
  };
}
