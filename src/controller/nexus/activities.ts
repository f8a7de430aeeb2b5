import type { Cluster, ObjectKey } from '../../api/cluster.ts';
import { WORKFLOWS } from '../../api/resources.ts';
import { isCompleted } from '../../api/workflow.ts';
import type { Persistence } from '../../storage/database/index.ts';
import type { NexusActivities } from '../../temporal/nexus/contract.ts';
import type { ControllerServices } from '../shared/services.ts';
import { readWorkflowOutcome } from './outcome.ts';
import { submitWorkflow } from './submission.ts';

/** Acts as `argo stop`, so exit handlers run. It does not replace an earlier `argo terminate`. */
async function stopWorkflow(cluster: Cluster, key: ObjectKey): Promise<void> {
  const workflow = await cluster.get(WORKFLOWS, key);
  if (!workflow || isCompleted(workflow) || workflow.spec?.shutdown) return;
  await cluster.patch(WORKFLOWS, key, { metadata: { uid: workflow.metadata.uid }, spec: { shutdown: 'Stop' } });
}

export function createNexusActivities(services: ControllerServices, persistence?: Persistence): NexusActivities {
  const { cluster } = services;
  return {
    submitWorkflow: (request) => submitWorkflow(services, request),
    stopWorkflow: (key) => stopWorkflow(cluster, key),
    readWorkflowOutcome: (key) => readWorkflowOutcome({ cluster, persistence }, key),
  };
}
