// Completes a workflow without its engine, with a minimal status patch.
import type { Cluster } from '../../api/cluster.ts';
import type { Workflow } from '../../api/index.ts';
import { LABEL } from '../../api/labels.ts';
import { WORKFLOWS } from '../../api/resources.ts';
import { isTerminalPhase } from '../../api/status/node-phase.ts';
import { formatTimestamp } from '../../api/status/timestamp.ts';
import { getIdentity } from '../../api/workflow.ts';
import { isPermanentError } from '../../storage/nodes/errors.ts';

const MAX_CAUSE_LENGTH = 1000;

export async function writeTerminalStatus(
  cluster: Cluster,
  workflow: Workflow,
  outcome: { phase: 'Failed' | 'Error'; message: string; nodes?: object },
): Promise<void> {
  const { metadata, status } = workflow;
  const timestamp = formatTimestamp(Date.now());
  await cluster.patch(WORKFLOWS, getIdentity(workflow), {
    metadata: {
      uid: metadata.uid,
      resourceVersion: metadata.resourceVersion,
      labels: { [LABEL.phase]: outcome.phase, [LABEL.completed]: 'true' },
    },
    status: {
      ...outcome,
      startedAt: status?.startedAt ?? timestamp,
      finishedAt: timestamp,
      progress: status?.progress ?? '0/0',
      conditions: [{ type: 'Completed', status: 'True' }],
    },
  });
}

/** Sets `workflow` to Error, and also its incomplete nodes unless the API server rejects that patch. */
export async function writeStatusFailure(cluster: Cluster, workflow: Workflow, cause: string): Promise<void> {
  const outcome = { phase: 'Error', message: `cannot write the status: ${cause.slice(0, MAX_CAUSE_LENGTH)}` } as const;
  const nodePatch = { phase: 'Error', message: 'cannot write the status', finishedAt: formatTimestamp(Date.now()) };
  const entries = Object.entries(workflow.status?.nodes ?? {}).filter(([, node]) => !isTerminalPhase(node?.phase));
  const nodes = entries.length > 0 ? Object.fromEntries(entries.map(([id]) => [id, nodePatch])) : undefined;
  try {
    await writeTerminalStatus(cluster, workflow, { ...outcome, nodes });
  } catch (error) {
    if (!nodes || !isPermanentError(error)) throw error;
    await writeTerminalStatus(cluster, workflow, outcome);
  }
}
