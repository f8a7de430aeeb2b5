// Derives the outcome of a Nexus operation from its Workflow object.
import type { ObjectKey } from '../../api/cluster.ts';
import type { Workflow } from '../../api/index.ts';
import { isNexusWorkflow } from '../../api/nexus.ts';
import { WORKFLOWS } from '../../api/resources.ts';
import { isCompleted } from '../../api/workflow.ts';
import type { OperationOutcome } from '../../temporal/nexus/contract.ts';
import { buildOutcome } from '../../temporal/visibility/outcome.ts';
import { readCompletedWorkflow, type WorkflowStores } from '../shared/completed-workflow.ts';

/** A deletion terminates a running Workflow, which may then complete as Failed before it is read. */
function isDeletedBeforeCompletion(workflow: Workflow): boolean {
  const { metadata, status } = workflow;
  if (!metadata.deletionTimestamp) return false;
  if (!isCompleted(workflow)) return true;
  return (
    status?.phase !== 'Succeeded' && Date.parse(metadata.deletionTimestamp) <= Date.parse(status?.finishedAt ?? '')
  );
}

/** Returns undefined while the Workflow is running. */
export async function readWorkflowOutcome(
  stores: WorkflowStores,
  key: ObjectKey,
): Promise<OperationOutcome | undefined> {
  const { name } = key;
  const object = await stores.cluster.get(WORKFLOWS, key);
  if (!object || !isNexusWorkflow(object) || isDeletedBeforeCompletion(object))
    return { kind: 'failed', type: 'WorkflowDeleted', message: `Workflow ${name} was deleted` };
  if (!isCompleted(object)) return undefined;
  const workflow = await readCompletedWorkflow(stores, object);
  const { result, message } = buildOutcome(workflow);
  if (workflow.phase !== 'Succeeded')
    return { kind: 'failed', type: workflow.phase === 'Failed' ? 'WorkflowFailed' : 'WorkflowError', message };
  if (workflow.readError === undefined) return { kind: 'succeeded', output: { name, ...result } };
  return {
    kind: 'failed',
    type: 'OutputsUnavailable',
    message: `${message}, but its status is unreadable: ${workflow.readError}`,
  };
}
