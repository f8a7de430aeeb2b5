import type { Cluster } from '../../api/cluster.ts';
import { ignoreStatusCodes } from '../../api/errors.ts';
import type { Workflow } from '../../api/index.ts';
import { estimateJsonLength } from '../../api/json/size.ts';
import { LABEL } from '../../api/labels.ts';
import { WORKFLOWS } from '../../api/resources.ts';
import { getIdentity, isArchivePending } from '../../api/workflow.ts';
import { parseTtlMs } from '../../spec/config/ttl.ts';
import type { Persistence } from '../../storage/database/persistence.ts';
import { expandChunkedStatus } from '../../storage/nodes/chunks/chunked-status.ts';
import { UnreadableStatusError } from '../../storage/nodes/errors.ts';
import { MAX_PACKED_LENGTH, readNodes } from '../../storage/nodes/node-storage.ts';
import type { ControllerServices } from '../shared/services.ts';
import { WorkQueue } from '../shared/work-queue.ts';
import { WorkflowQueue } from '../shared/workflow-queue.ts';

const MAX_CONCURRENT_WORKFLOWS = 4;
const EXPIRY_INTERVAL_MS = 60 * 60 * 1000;

/** Returns `workflow` unexpanded if its status chunks are lost or too large for one row. */
async function expandStatus(cluster: Cluster, persistence: Persistence, workflow: Workflow): Promise<Workflow> {
  try {
    const fullWorkflow = await expandChunkedStatus(workflow, { cluster, persistence });
    return estimateJsonLength(fullWorkflow) <= MAX_PACKED_LENGTH ? fullWorkflow : workflow;
  } catch (error) {
    if (error instanceof UnreadableStatusError) return workflow;
    throw error;
  }
}

/** Labels only the `resourceVersion` that was read. The watch requeues a later version. */
async function setArchivingStatus(cluster: Cluster, workflow: Workflow, value: 'Pending' | 'Archived'): Promise<void> {
  const { resourceVersion, labels } = workflow.metadata;
  if (labels?.[LABEL.archivingStatus] === value) return;
  const metadata = { resourceVersion, labels: { [LABEL.archivingStatus]: value } };
  await cluster.patch(WORKFLOWS, getIdentity(workflow), { metadata }).catch(ignoreStatusCodes(404, 409));
}

async function archiveWorkflow(cluster: Cluster, persistence: Persistence, workflow: Workflow): Promise<void> {
  try {
    const fullWorkflow = await expandStatus(cluster, persistence, workflow);
    const nodes = await readNodes(fullWorkflow, { persistence });
    const status = { ...fullWorkflow.status, nodes, compressedNodes: undefined, offloadNodeStatusVersion: undefined };
    await persistence.archiveWorkflow({ ...fullWorkflow, status });
  } catch (error) {
    await setArchivingStatus(cluster, workflow, 'Pending');
    throw error;
  }
  await setArchivingStatus(cluster, workflow, 'Archived');
}

/** Copies completed workflows to the archive, and labels them `Archived`. */
export function startArchiver(services: ControllerServices, persistence: Persistence): WorkflowQueue {
  return new WorkflowQueue(services, {
    task: 'archive',
    concurrency: MAX_CONCURRENT_WORKFLOWS,
    findDueMs: (workflow) => (isArchivePending(workflow, services.getConfig()) ? 0 : undefined),
    processWorkflow: (workflow) => archiveWorkflow(services.cluster, persistence, workflow),
  });
}

/** Periodically deletes the archived workflows that are older than `archiveTTL`. */
export function startArchiveExpiry({ getConfig, log }: ControllerServices, persistence: Persistence): WorkQueue {
  const ttlMs = parseTtlMs(getConfig().persistence?.archiveTTL);
  async function deleteExpiredRows(key: string): Promise<void> {
    await persistence.deleteArchivedBefore(Date.now() - ttlMs);
    queue.addAfter(key, EXPIRY_INTERVAL_MS);
  }
  const queue = new WorkQueue(deleteExpiredRows, 1, log.child({ task: 'archiveTTL' }));
  if (ttlMs !== 0) queue.add('archive');
  return queue;
}
