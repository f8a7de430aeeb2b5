import { ClusterError, hasStatusCode } from '../../api/cluster.ts';
import { getErrorMessage } from '../../api/errors.ts';
import type { Workflow } from '../../api/index.ts';
import { PODS, WORKFLOWS } from '../../api/resources.ts';
import { formatTimestamp } from '../../api/status/timestamp.ts';
import { buildObjectPath } from '../../kube/paths.ts';
import { type ClusterBackend, type ObjectClient, type PodLogRequest, WorkflowHandle } from '../handle.ts';
import { sleepUnlessAborted, watchWorkflow } from '../watch.ts';

const LOG_IDLE_TIMEOUT_MS = 65_000;
/** A followed container may be silent indefinitely. */
const NO_IDLE_TIMEOUT = 0;
const START_POLL_INTERVAL_MS = 500;
const NOT_STARTED_PATTERN = /is waiting to start|does not have a host assigned/;

function buildLogQuery({ container, follow, tailLines, sinceMs, timestamps, previous }: PodLogRequest): string {
  const sinceTime = sinceMs === undefined ? undefined : formatTimestamp(sinceMs);
  const entries = Object.entries({ container, follow, tailLines, sinceTime, timestamps, previous });
  const parameters = entries.filter(([, value]) => value !== undefined).map(([name, value]) => [name, String(value)]);
  return new URLSearchParams(Object.fromEntries(parameters)).toString();
}

async function* wrapStreamErrors(chunks: AsyncIterable<string>, podName: string): AsyncGenerator<string> {
  try {
    yield* chunks;
  } catch {
    throw new ClusterError(0, 'Unreachable', `the connection was lost while reading the log of ${podName}`);
  }
}

export class ClusterWorkflowHandle extends WorkflowHandle {
  readonly backend: ClusterBackend;

  constructor(backend: ClusterBackend, workflow: Workflow) {
    super(workflow);
    this.backend = backend;
  }

  async isInterrupted(): Promise<boolean> {
    return false;
  }

  accessObjects<T>(useClient: (client: ObjectClient) => Promise<T>): Promise<T> {
    return useClient(this.backend.cluster);
  }

  async delete({ force }: { force?: boolean } = {}): Promise<void> {
    if (force) await this.patch({ metadata: { finalizers: null } });
    await this.backend.cluster.delete(WORKFLOWS, this.key, { uid: this.key.uid });
  }

  protected findStored(): Promise<Workflow | undefined> {
    return this.backend.cluster.get(WORKFLOWS, this.key);
  }

  protected watchStored(signal?: AbortSignal): AsyncIterable<Workflow> {
    return watchWorkflow(this.backend.cluster, this.key, signal);
  }

  protected async openLog(request: PodLogRequest): Promise<AsyncIterable<string> | undefined> {
    const { podName, follow, signal = new AbortController().signal } = request;
    const path = `${buildObjectPath(PODS, { ...this.key, name: podName })}/log?${buildLogQuery(request)}`;
    for (;;) {
      try {
        const idleTimeoutMs = follow ? NO_IDLE_TIMEOUT : LOG_IDLE_TIMEOUT_MS;
        return wrapStreamErrors(await this.backend.client.openStream(path, idleTimeoutMs, signal), podName);
      } catch (error) {
        // The API server returns 400 for a container that does not exist or has not started.
        if (!hasStatusCode(error, 400, 404)) throw error;
        if (!NOT_STARTED_PATTERN.test(getErrorMessage(error))) return undefined;
      }
      if (!follow || (await this.hasContainerExited(request))) return undefined;
      if (!(await sleepUnlessAborted(START_POLL_INTERVAL_MS, signal))) return undefined;
    }
  }
}
