// Serves the workflows of a target. A workflow is watched for as long as a page polls it.
import { LRUCache } from 'lru-cache';
import { UserError } from '../../api/errors.ts';
import type { Target, WorkflowHandle } from '../../client/target.ts';
import type { WorkflowSummary } from '../api.ts';
import { LiveWorkflowProvider } from './live-provider.ts';
import type { WorkflowSource } from './source.ts';
import { buildSummary } from './summary.ts';

const MAX_WATCHED_WORKFLOWS = 8;
const IDLE_TIMEOUT_MS = 60_000;

export function createTargetSource(target: Target): WorkflowSource {
  let handlesByUid = new Map<string, WorkflowHandle>();

  async function listSummaries(): Promise<WorkflowSummary[]> {
    const entries = await target.listWorkflows();
    handlesByUid = new Map(entries.map(({ handle }) => [handle.key.uid, handle]));
    return entries.map(({ handle, workflow, isInterrupted }) => buildSummary(handle.key.uid, workflow, !isInterrupted));
  }

  const providers = new LRUCache<string, LiveWorkflowProvider>({
    max: MAX_WATCHED_WORKFLOWS,
    ttl: IDLE_TIMEOUT_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    dispose: (provider): void => provider.stop(),
    async fetchMethod(uid): Promise<LiveWorkflowProvider> {
      if (!handlesByUid.has(uid)) await listSummaries();
      const handle = handlesByUid.get(uid);
      if (!handle) throw new UserError(`workflow not found in ${target.description}; it may have been deleted`);
      return new LiveWorkflowProvider(target, handle, await handle.read());
    },
  });

  return {
    description: target.description,
    list: listSummaries,
    open: (uid): Promise<LiveWorkflowProvider> => providers.forceFetch(uid),
    close: (): void => providers.clear(),
  };
}
