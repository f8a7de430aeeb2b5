import { onTestFinished, vi } from 'vitest';
import type { Cluster } from '../../src/api/cluster.ts';
import type { Workflow } from '../../src/api/index.ts';
import { LABEL } from '../../src/api/labels.ts';
import { WORKFLOWS } from '../../src/api/resources.ts';
import { formatTimestamp } from '../../src/api/status/timestamp.ts';
import type { WorkflowObserver } from '../../src/api/workflow.ts';

export const namespace = 'default';

export function installFakeClock(startTime: string): void {
  vi.useFakeTimers({ now: new Date(startTime), toFake: ['Date', 'setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
}

export async function advanceSeconds(seconds: number): Promise<void> {
  await vi.advanceTimersByTimeAsync(seconds * 1000);
}

/** Forwards Workflow watch events to `observer`, as the controller does. */
export function attachObserver(cluster: Cluster, observer: WorkflowObserver) {
  const watch = cluster.watch(
    WORKFLOWS,
    {},
    {
      onChange: (workflow) => observer.onWorkflowChanged(workflow),
      onRemove: (identity) => observer.onWorkflowRemoved(identity),
    },
  );
  async function stopObserver() {
    watch.stop();
    await observer.stop();
  }
  onTestFinished(stopObserver);
  return { watch, stop: stopObserver };
}

export async function completeWorkflow(cluster: Cluster, name: string, phase: string, status: Workflow['status'] = {}) {
  await cluster.patch(
    WORKFLOWS,
    { namespace, name },
    {
      metadata: { labels: { [LABEL.completed]: 'true' } },
      status: { phase, finishedAt: formatTimestamp(Date.now()), ...status },
    },
  );
}

export async function resetWorkflow(cluster: Cluster, name: string) {
  const labels = { [LABEL.completed]: null, [LABEL.archivingStatus]: null };
  await cluster.patch(WORKFLOWS, { namespace, name }, { metadata: { labels } });
}

export async function listWorkflowNames(cluster: Cluster): Promise<string[]> {
  return (await cluster.list(WORKFLOWS, {})).map(({ metadata }) => metadata.name ?? '').sort();
}
