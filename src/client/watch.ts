import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../api/cluster.ts';
import { UserError } from '../api/errors.ts';
import type { Workflow } from '../api/index.ts';
import { WORKFLOWS } from '../api/resources.ts';
import { isTerminalPhase } from '../api/status/node-phase.ts';
import type { Identity } from '../api/workflow.ts';
import type { WorkflowHandle } from './target.ts';

const INTERRUPTION_POLL_INTERVAL_MS = 500;

/** Yields the Workflow and each change, until it is deleted or `signal` aborts. A slow consumer skips to the latest. */
export async function* watchWorkflow(cluster: Cluster, key: Identity, signal?: AbortSignal): AsyncGenerator<Workflow> {
  const emitter = new EventEmitter();
  const pendingVersions: Workflow[] = [];
  let workflowExists = false;
  const watch = cluster.watch(WORKFLOWS, key, {
    onChange(workflow: Workflow): void {
      workflowExists = workflow.metadata.uid === key.uid;
      if (workflowExists) pendingVersions[0] = workflow;
      emitter.emit('change');
    },
    onRemove(): void {
      workflowExists = false;
      emitter.emit('change');
    },
  });
  const stopWatch = (): void => watch.stop();
  signal?.addEventListener('abort', stopWatch);
  try {
    await watch.synced;
    while (!signal?.aborted && (workflowExists || pendingVersions.length > 0)) {
      if (pendingVersions.length > 0) yield* pendingVersions.splice(0);
      else await once(emitter, 'change', { signal }).catch(() => {});
    }
  } finally {
    signal?.removeEventListener('abort', stopWatch);
    stopWatch();
  }
}

/** Returns false as soon as `signal` aborts. */
export function sleepUnlessAborted(durationMs: number, signal?: AbortSignal): Promise<boolean> {
  return sleep(durationMs, true, { signal }).catch(() => false);
}

export function formatInterruptionNotice({ key }: WorkflowHandle): string {
  return `the process of ${key.name} exited before the workflow completed; continue it with \`tiphys attach ${key.name}\``;
}

/**
 * Yields each version of the Workflow, up to and including the first with a terminal phase.
 * @throws UserError if the Workflow is deleted first, or if the process of a local run exits.
 */
export async function* watchUntilCompleted(handle: WorkflowHandle): AsyncGenerator<Workflow> {
  const abortController = new AbortController();
  const { signal } = abortController;
  async function abortInterruptedWatch(): Promise<void> {
    while (await sleepUnlessAborted(INTERRUPTION_POLL_INTERVAL_MS, signal)) {
      if (await handle.isInterrupted()) abortController.abort();
    }
  }
  abortInterruptedWatch().catch(() => abortController.abort());
  try {
    for await (const workflow of handle.watch(signal)) {
      yield workflow;
      if (isTerminalPhase(workflow.status?.phase)) return;
    }
    throw new UserError(signal.aborted ? formatInterruptionNotice(handle) : `workflow ${handle.key.name} was deleted`);
  } finally {
    abortController.abort();
  }
}
