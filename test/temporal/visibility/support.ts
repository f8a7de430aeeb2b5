import { expect } from 'vitest';
import { LABEL } from '../../../src/api/labels.ts';
import { formatWorkflowId } from '../../../src/api/workflow.ts';
import { waitUntil } from '../../controller/test-environment.ts';

export const STEP_THEN_SUSPEND = 'steps: [[{name: a, template: work}], [{name: hold, template: gate}]]';

export const getHandle = (client, workflowRef) => client.workflow.getHandle(formatWorkflowId(workflowRef));

/** Resolves with the description of the latest Temporal run, once it has `expectedStatus`. */
export function waitForRunStatus(client, workflowRef, expectedStatus: string) {
  return waitUntil(async () => {
    const description = await getHandle(client, workflowRef).describe();
    expect(description.status.name).toBe(expectedStatus);
    return description;
  });
}

export async function resumeNode(environment, displayName: string): Promise<void> {
  const { id } = await environment.waitForNode(displayName, 'Running');
  await environment.patchWorkflow({ status: { nodes: { [id]: { phase: 'Succeeded' } } } });
}

/** Resets the Workflow as `argo retry` does if no node succeeded. */
export function retryWorkflow(environment) {
  return environment.patchWorkflow({
    metadata: { labels: { [LABEL.completed]: null } },
    spec: { shutdown: null },
    status: { phase: 'Running', message: null, finishedAt: null, nodes: null },
  });
}
